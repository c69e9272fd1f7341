#include "import/perfdata/event_names.h"

#include <inttypes.h>

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"cpu-cycles", "cycles"},   {"branch-instructions", "branches"}, {"faults", "page-faults"},
    {"cs", "context-switches"}, {"migrations", "cpu-migrations"},
};

static const char modifier_letters[] = "ukhIGHpPSDWebRX";

static void append_cache_name(GString *name, uint64_t config) {
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    uint8_t cache = (uint8_t)config;
    uint8_t access = (uint8_t)(config >> 8);
    uint8_t missed = (uint8_t)(config >> 16);
    if (cache < G_N_ELEMENTS(caches) && access < G_N_ELEMENTS(accesses) && missed <= 1) {
        g_string_append_printf(name, "%s-%s", caches[cache], accesses[access][missed]);
    }
}

// The rules are those of evsel__add_modifiers in perf's util/evsel.c.
static void append_modifiers(GString *name, const pm_attr *attr) {
    size_t start = name->len;
    bool restricted = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (restricted) {
        g_string_append(name, attr->exclude_kernel ? "" : "k");
        g_string_append(name, attr->exclude_user ? "" : "u");
        g_string_append(name, attr->exclude_hv ? "" : "h");
    }
    g_string_append_len(name, "ppp", attr->precision);
    if (attr->exclude_host || attr->exclude_guest == (restricted || attr->precision > 0)) {
        g_string_append(name, attr->exclude_host ? "" : "H");
        g_string_append(name, attr->exclude_guest ? "" : "G");
    }
    if (name->len > start) {
        g_string_insert_c(name, (gssize)start, ':');
    }
}

char *pm_event_name_from_attr(const pm_attr *attr) {
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        return g_strdup_printf("tracepoint-%" PRIu64, attr->config);
    }
    GString *name = g_string_new(NULL);
    uint32_t config = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HARDWARE && config < G_N_ELEMENTS(hardware_names)) {
        g_string_append(name, hardware_names[config]);
    } else if (attr->type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names)) {
        g_string_append(name, software_names[config]);
    } else if (attr->type == PERF_TYPE_HW_CACHE) {
        append_cache_name(name, config);
    }
    uint32_t core = (uint32_t)(attr->config >> 32); // the PMU of one kind of core on a hybrid CPU
    if (name->len == 0) {
        g_string_printf(name, "type-%" PRIu32 "-0x%" PRIx64, attr->type, attr->config);
    } else if (core != 0) {
        append_modifiers(name, attr);
        g_autofree char *plain = g_string_free(name, FALSE);
        return g_strdup_printf("cpu_%" PRIu32 "/%s/", core, plain);
    }
    append_modifiers(name, attr);
    return g_string_free(name, FALSE);
}

// Whether the name starts with the PMU of one kind of core.
static bool starts_with_core(const char *name) {
    static const char *const prefixes[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i])) {
            return true;
        }
    }
    return false;
}

// `pmu/event/modifiers` as `event:modifiers`, or null when the name has another form.
static char *without_pmu(const char *name) {
    const char *open = strchr(name, '/');
    const char *close = strrchr(name, '/');
    if (open == close) {
        return NULL;
    }
    const char *modifiers = close + 1 + (close[1] == ':');
    return g_strdup_printf("%.*s%s%s", (int)(close - open - 1), open + 1,
                           *modifiers != '\0' ? ":" : "", modifiers);
}

char *pm_event_without_core(const char *name) {
    return starts_with_core(name) ? without_pmu(name) : NULL;
}

// Cuts the modifiers off `name`, and returns them.
static const char *cut_modifiers(char *name) {
    char *last = name + strlen(name);
    while (last > name && strchr(modifier_letters, last[-1]) != NULL) {
        last--;
    }
    if (last == name || (last[-1] != ':' && last[-1] != '/')) {
        return "";
    }
    last[-1] = '\0';
    return last;
}

// A name taken apart. The parts point into `text`, or are static.
typedef struct {
    char *text;
    const char *event, *settings, *modifiers;
} name_parts;

static name_parts split_name(const char *name) {
    char *text =
        starts_with_core(name) || g_str_has_prefix(name, "cpu/") ? without_pmu(name) : NULL;
    text = text != NULL ? text : g_strdup(name);
    name_parts parts = {text, text, "", cut_modifiers(text)};
    // Settings, as in `cpu-clock/freq=99/` and `mem-loads,ldlat=30`, may be left out by the user.
    char *settings = text + strcspn(text, "/,=");
    if (*settings != '=' && *settings != '\0' && settings[strcspn(settings + 1, ",=") + 1] == '=') {
        *settings = '\0';
        parts.settings = settings + 1;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
        if (strcmp(text, aliases[i].alias) == 0) {
            parts.event = aliases[i].name;
        }
    }
    return parts;
}

bool pm_event_matches(const char *name, const char *wanted) {
    name_parts have = split_name(name);
    name_parts want = split_name(wanted);
    bool matches = strcmp(have.event, want.event) == 0 &&
                   (*want.settings == '\0' || strcmp(have.settings, want.settings) == 0) &&
                   (*want.modifiers == '\0' || strcmp(have.modifiers, want.modifiers) == 0);
    g_free(have.text);
    g_free(want.text);
    return matches;
}

bool pm_event_counts_time(const char *name) {
    return pm_event_matches(name, "cpu-clock") || pm_event_matches(name, "task-clock") ||
           pm_event_matches(name, "offcpu-time");
}
