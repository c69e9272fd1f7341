#include "patterns.h"

#include "perfmap/trace.h"

static void add_surrogate(pm_buffer *out, uint32_t unit) {
    pm_class_write(out, 3, 0xed8080U | (unit & 0xfc0U) << 2 | (unit & 0x3fU));
}

// Modified UTF-8 spells a four-byte character as two surrogates.
static void add_modified_utf8(pm_buffer *out, const char *text, size_t size) {
    pm_class_reader reader = {(const uint8_t *)text, size, false};
    while (reader.left > 0) {
        if (reader.at[0] < 0xf0 || reader.left < 4) {
            pm_class_copy(&reader, out, 1);
            continue;
        }
        uint32_t point = pm_class_read(&reader, 1) & 0x7U;
        for (int i = 0; i < 3; i++) {
            point = point << 6 | (pm_class_read(&reader, 1) & 0x3fU);
        }
        add_surrogate(out, 0xd800 + ((point - 0x10000) >> 10));
        add_surrogate(out, 0xdc00 + (point & 0x3ffU));
    }
    pm_class_write(out, 1, 0);
}

bool pm_patterns_add(pm_patterns *patterns, const char *text) {
    size_t class_size = 0;
    const char *method = pm_trace_pattern_split(text, &class_size);
    if (method == NULL) {
        return false;
    }
    add_modified_utf8(&patterns->texts, text, class_size);
    add_modified_utf8(&patterns->texts, method, strlen(method));
    return !patterns->texts.failed;
}

void pm_patterns_clear(pm_patterns *patterns) {
    pm_buffer_free(&patterns->texts);
    patterns->matches = NULL;
}

static bool is_separator(char character) {
    return character == '.' || character == '/';
}

// With `or_package`, it is enough to match what stands before one of the text's separators.
static bool matches(const char *pattern, pm_class_text text, bool or_package) {
    const char *after_star = NULL;
    size_t star_end = 0;
    for (size_t at = 0; at < text.size;) {
        char character = text.at[at];
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
        } else if (*pattern == '\0' && or_package && is_separator(character)) {
            return true;
        } else if (*pattern != '\0' &&
                   (*pattern == character || (is_separator(*pattern) && is_separator(character)))) {
            pattern++;
            at++;
        } else if (after_star != NULL) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static void note(const pm_patterns *patterns, size_t index, pm_trace_match match) {
    if (patterns->matches != NULL) {
        __atomic_fetch_or(&patterns->matches[index], (uint8_t)match, __ATOMIC_RELAXED);
    }
}

// A null `method` matches any. Every pattern is tried, so that each learns how far it matched:
// `full` is noted for those that match both parts.
static pm_choice choose(const pm_patterns *patterns, pm_class_text class_name,
                        const pm_class_text *method, pm_trace_match full) {
    pm_choice choice = PM_CHOSEN_NOT;
    size_t size = patterns->texts.failed ? 0 : patterns->texts.size;
    for (size_t at = 0, index = 0; at < size; index++) {
        const char *class_pattern = (const char *)patterns->texts.bytes + at;
        const char *method_pattern = class_pattern + strlen(class_pattern) + 1;
        at += strlen(class_pattern) + strlen(method_pattern) + 2;
        if (!matches(class_pattern, class_name, strcmp(method_pattern, "*") == 0)) {
            continue;
        }
        note(patterns, index, PM_MATCHED_CLASS);
        if (method == NULL || matches(method_pattern, *method, false)) {
            note(patterns, index, full);
            bool exact = strchr(class_pattern, '*') == NULL && strchr(method_pattern, '*') == NULL;
            choice =
                exact || choice == PM_CHOSEN_BY_NAME ? PM_CHOSEN_BY_NAME : PM_CHOSEN_BY_WILDCARD;
        }
    }
    return choice;
}

bool pm_patterns_match_class(const pm_patterns *patterns, pm_class_text class_name) {
    return choose(patterns, class_name, NULL, PM_MATCHED_CLASS) != PM_CHOSEN_NOT;
}

bool pm_patterns_match_unread(const pm_patterns *patterns, pm_class_text class_name) {
    return choose(patterns, class_name, NULL, PM_MATCHED_METHOD) != PM_CHOSEN_NOT;
}

pm_choice pm_patterns_match(const pm_patterns *patterns, pm_class_text class_name,
                            pm_class_text method) {
    return choose(patterns, class_name, &method, PM_MATCHED_METHOD);
}
