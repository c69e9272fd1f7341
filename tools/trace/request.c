#include "trace/request.h"

#include "base/error.h"

GBytes *pm_trace_request_new(char *const *patterns, uint64_t threshold, bool wants_callers,
                             GError **error) {
    pm_trace_request request = {PM_TRACE_VERSION, wants_callers, threshold};
    g_autoptr(GString) message = g_string_new_len((const char *)&request, sizeof request);
    size_t count = 0;
    for (; patterns[count] != NULL; count++) {
        const char *pattern = patterns[count];
        size_t class_size = 0;
        if (pm_trace_pattern_split(pattern, &class_size) == NULL ||
            !g_utf8_validate(pattern, -1, NULL)) {
            pm_fail_usage(error, "'%s' is no pattern: " PM_TRACE_PATTERN_FORM, pattern);
            return NULL;
        }
        g_string_append_len(message, pattern, (gssize)strlen(pattern) + 1);
    }
    if (count > PM_TRACE_MAX_PATTERNS || message->len > PM_TRACE_MAX_MESSAGE) {
        pm_fail_usage(error, "the limit is %d patterns, of %d KiB in all", PM_TRACE_MAX_PATTERNS,
                      PM_TRACE_MAX_MESSAGE / 1024);
        return NULL;
    }
    return g_bytes_new(message->str, message->len);
}
