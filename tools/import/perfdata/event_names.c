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
