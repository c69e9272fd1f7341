#include "options.h"

#include "decimal.h"
#include "log.h"
#include "perfmap/events.h"
#include "perfmap/options.h"
#include "perfmap/trace.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_LIMIT_MIB = 1024, MIB_SHIFT = 20 };

#define MAP_FLAG(name)                                                                             \
    { #name, offsetof(pm_options, map.name), false }

static const struct {
    const char *name;
    size_t offset;
    bool is_action; // done once, and no setting of the recording
} flags[] = {
    {PM_OPTION_DETACH, offsetof(pm_options, detach), true},
    {PM_OPTION_RECOMPILE, offsetof(pm_options, recompile), true},
    {"jitdump", offsetof(pm_options, jitdump), false},
    MAP_FLAG(unfold),
    MAP_FLAG(unfoldall),
    MAP_FLAG(unfoldsimple),
    MAP_FLAG(msig),
    MAP_FLAG(sourcepos),
    MAP_FLAG(dottedclass),
    MAP_FLAG(cleanclass),
    MAP_FLAG(annotate_java_frames),
    MAP_FLAG(use_semicolon_unfold_delimiter),
};

static bool *find_flag(pm_options *options, const char *name) {
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (strcmp(name, flags[i].name) == 0) {
            return (bool *)((char *)options + flags[i].offset);
        }
    }
    return NULL;
}

static bool set_limit(pm_options *options, const char *value) {
    const char *rest = value;
    uint64_t mebibytes = pm_decimal_read(&rest);
    if (*rest != '\0' || mebibytes < 1 || mebibytes > LARGEST_LIMIT_MIB) {
        pm_log("option 'journal_limit' takes a number of MiB from 1 to %d, not '%s'",
               LARGEST_LIMIT_MIB, value);
        return false;
    }
    options->journal_limit = mebibytes << MIB_SHIFT;
    return true;
}

static bool has_value(const char *name, const char *value) {
    if (value == NULL || *value == '\0') {
        pm_log("option '%s' needs a value: %s=...", name, name);
        return false;
    }
    return true;
}

// `value` is null when there is no equals sign.
static bool set_option(pm_options *options, const char *name, const char *value) {
    if (strcmp(name, PM_OPTION_DETACH) == 0 && value != NULL && strcmp(value, "recording") == 0) {
        options->keep_tracing = true;
        value = NULL;
    }
    bool *flag = find_flag(options, name);
    if (flag != NULL) {
        if (value != NULL) {
            pm_log("option '%s' takes no value", name);
        }
        *flag = true;
        return value == NULL;
    }
    if (strcmp(name, "journal_limit") == 0) {
        return has_value(name, value) && set_limit(options, value);
    }
    if (strcmp(name, "trace") == 0) {
        options->trace_patterns[options->trace_pattern_count++] = value;
        return has_value(name, value);
    }
    if (strcmp(name, PM_OPTION_TRACE_SOCKET) == 0) {
        options->trace_socket = value;
        return has_value(name, value);
    }
    if (strcmp(name, PM_OPTION_EVENTS_SOCKET) == 0) {
        options->events_socket = value;
        return has_value(name, value);
    }
    pm_log("unknown option '%s'. The options are journal_limit=MIB, jitdump, trace=PATTERN, "
           "detach, recompile, unfold, unfoldall, unfoldsimple, msig, sourcepos, dottedclass, "
           "cleanclass, annotate_java_frames and use_semicolon_unfold_delimiter",
           name);
    return false;
}

static char *trim(char *text) {
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    for (size_t size = strlen(text); size > 0 && strchr(blanks, text[size - 1]) != NULL; size--) {
        text[size - 1] = '\0';
    }
    return text;
}

bool pm_options_parse(pm_options *options, const char *text) {
    text = text != NULL ? text : "";
    *options = (pm_options){.trace_patterns = calloc(strlen(text) + 1, sizeof(const char *)),
                            .text = strdup(text)};
    bool valid = options->text != NULL && options->trace_patterns != NULL;
    for (char *rest = options->text; valid && rest != NULL;) {
        char *value = strsep(&rest, ",");
        const char *name = trim(strsep(&value, "="));
        if (*name != '\0' || value != NULL) {
            valid = set_option(options, name, value != NULL ? trim(value) : NULL);
        }
    }
    if (!valid) {
        pm_options_free(options);
    }
    return valid;
}

void pm_options_free(pm_options *options) {
    free(options->trace_patterns);
    free(options->text);
    *options = (pm_options){0};
}

bool pm_options_merge(pm_options *settings, const pm_options *given) {
    bool changed = given->journal_limit != 0 && given->journal_limit != settings->journal_limit;
    if (changed) {
        settings->journal_limit = given->journal_limit;
    }
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        bool *flag = (bool *)((char *)settings + flags[i].offset);
        bool wanted = !flags[i].is_action && *(const bool *)((const char *)given + flags[i].offset);
        changed |= wanted && !*flag;
        *flag |= wanted;
    }
    return changed;
}
