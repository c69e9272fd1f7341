#include "record/event_names.h"

#include <string.h>

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"cpu-cycles", "cycles"},   {"branch-instructions", "branches"}, {"faults", "page-faults"},
    {"cs", "context-switches"}, {"migrations", "cpu-migrations"},    {"cpu", "cpu-clock"},
};

static const char modifier_letters[] = "ukhIGHpPSDWebRX";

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

const char *pm_event_modifiers(const char *name) {
    const char *end = name + strlen(name);
    const char *start = end;
    while (start > name && strchr(modifier_letters, start[-1]) != NULL) {
        start--;
    }
    return start > name && (start[-1] == ':' || start[-1] == '/') ? start : end;
}

char *pm_event_without_modifiers(const char *name) {
    const char *modifiers = pm_event_modifiers(name);
    bool after_colon = modifiers > name && modifiers[-1] == ':';
    return g_strndup(name, (size_t)(modifiers - name) - (after_colon ? 1 : 0));
}

// Cuts the modifiers off `name`, with the `:` or `/` before them, and returns them.
static const char *cut_modifiers(char *name) {
    size_t start = (size_t)(pm_event_modifiers(name) - name);
    if (start > 0 && (name[start - 1] == ':' || name[start - 1] == '/')) {
        name[start - 1] = '\0';
    }
    return name + start;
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

bool pm_event_is_same(const char *name, const char *other) {
    name_parts one = split_name(name);
    name_parts two = split_name(other);
    bool same = strcmp(one.event, two.event) == 0;
    g_free(one.text);
    g_free(two.text);
    return same;
}
