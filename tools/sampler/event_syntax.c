// The syntax is that of perf-list(1).
#include "sampler/event_syntax.h"

#include "base/error.h"
#include "import/perfdata/event_names.h"
#include "record/event_names.h"
#include "sampler/sampler.h"

enum { MAX_PRECISION = 3 };

static void add_members(GStrvBuilder *names, const char *group, const char *close) {
    g_autofree char *inside = g_strndup(group + 1, (size_t)(close - group - 1));
    g_auto(GStrv) members = pm_sampler_split_events(inside);
    const char *modifiers = close[1] == ':' ? close + 2 : close + 1;
    for (char **member = members; *member != NULL; member++) {
        bool joins = *modifiers == '\0' || *pm_event_modifiers(*member) != '\0' ||
                     g_str_has_suffix(*member, "/");
        g_autofree char *name = g_strconcat(*member, joins ? "" : ":", modifiers, NULL);
        g_strv_builder_add(names, name);
    }
}

// The comma or NUL that ends the first name. The slash of `mem:ADDRESS/LENGTH` opens no terms.
static const char *end_of_name(const char *text) {
    bool in_group = false;
    bool in_terms = false;
    const char *at = text;
    for (; *at != '\0' && (*at != ',' || in_group || in_terms); at++) {
        in_group = *at == '{' || (in_group && *at != '}');
        in_terms ^= *at == '/' && (in_terms || !g_ascii_isdigit(at[1]));
    }
    return at;
}

GStrv pm_sampler_split_events(const char *text) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const char *end = NULL; end == NULL || *end != '\0'; text = end + 1) {
        end = end_of_name(text);
        g_autofree char *name = g_strstrip(g_strndup(text, (size_t)(end - text)));
        const char *close = strchr(name, '}');
        if (name[0] == '{' && close != NULL && strchr(name + 1, '{') == NULL) {
            add_members(names, name, close);
        } else {
            g_strv_builder_add(names, name);
        }
    }
    return g_strv_builder_end(names);
}

static bool is_named(const char *name, uint32_t type, uint64_t config,
                     struct perf_event_attr *attr) {
    // Without guests is the default, which perf's name does not spell out.
    pm_attr known = {.type = type, .config = config, .exclude_guest = true};
    g_autofree char *spelling = pm_event_name_from_attr(&known);
    *attr = (struct perf_event_attr){.type = type, .config = config};
    return !g_str_has_prefix(spelling, "type-") && pm_event_matches(spelling, name);
}

static bool parse_bare(const char *name, struct perf_event_attr *attr) {
    for (uint64_t config = 0; config < PERF_COUNT_SW_MAX; config++) {
        bool counts = config != PERF_COUNT_SW_DUMMY && config != PERF_COUNT_SW_BPF_OUTPUT;
        if (counts && is_named(name, PERF_TYPE_SOFTWARE, config, attr)) {
            return true;
        }
    }
    for (uint64_t config = 0; config < PERF_COUNT_HW_MAX; config++) {
        if (is_named(name, PERF_TYPE_HARDWARE, config, attr)) {
            return true;
        }
    }
    for (uint64_t cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
        for (uint64_t access = 0; access < PERF_COUNT_HW_CACHE_OP_MAX; access++) {
            for (uint64_t result = 0; result < PERF_COUNT_HW_CACHE_RESULT_MAX; result++) {
                if (is_named(name, PERF_TYPE_HW_CACHE, cache | access << 8 | result << 16, attr)) {
                    return true;
                }
            }
        }
    }
    guint64 code = 0;
    bool is_raw =
        name[0] == 'r' && g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &code, NULL);
    *attr = (struct perf_event_attr){.type = PERF_TYPE_RAW, .config = code};
    return is_raw;
}

// False when there is one that perf alone knows what to do with.
static bool apply_modifiers(const char *letters, struct perf_event_attr *attr) {
    unsigned precision = 0;
    for (const char *letter = letters; *letter != '\0'; letter++) {
        precision += *letter == 'p';
    }
    if (letters[strspn(letters, "ukhpIDGH")] != '\0' || precision > MAX_PRECISION) {
        return false;
    }
    if (strpbrk(letters, "ukh") != NULL) {
        attr->exclude_user = strchr(letters, 'u') == NULL;
        attr->exclude_kernel = strchr(letters, 'k') == NULL;
        attr->exclude_hv = strchr(letters, 'h') == NULL;
    }
    attr->exclude_guest = attr->type != PERF_TYPE_SOFTWARE && strchr(letters, 'G') == NULL;
    attr->exclude_host = strchr(letters, 'G') != NULL && strchr(letters, 'H') == NULL;
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->pinned = strchr(letters, 'D') != NULL;
    attr->precise_ip = precision;
    return true;
}

bool pm_event_syntax_parse(const char *name, struct perf_event_attr *attr) {
    g_autofree char *bare = pm_event_without_modifiers(name);
    return strpbrk(name, "/,=") == NULL && strchr(bare, ':') == NULL && parse_bare(bare, attr) &&
           apply_modifiers(pm_event_modifiers(name), attr);
}

bool pm_event_syntax_is_tracepoint(const char *name) {
    g_autofree char *bare = pm_event_without_modifiers(name);
    return !g_str_has_prefix(bare, "mem:") &&
           g_regex_match_simple("^[\\w*?-]+:[\\w*?][\\w*?.-]*$", bare,
                                G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

bool pm_event_syntax_fail_missing(const char *name, GError **error) {
    return pm_fail(error,
                   "this machine cannot sample the event '%s'; virtual machines often lack "
                   "hardware events, but '-e cpu' works everywhere",
                   name);
}
