#include "base/duration.h"

#include "base/error.h"

#include <math.h>
#include <string.h>

#define MILLISECOND 1e6
#define SECOND 1e9
#define LONGEST 1e18

// The nanoseconds in a unit, or 0.
static double unit_named(const char *name) {
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1},          {"us", 1e3},          {"\u00b5s", 1e3},
                 {"\u03bcs", 1e3},   {"ms", MILLISECOND},  {"s", SECOND},
                 {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (strcmp(name, units[i].name) == 0) {
            return units[i].nanoseconds;
        }
    }
    return 0;
}

bool pm_duration_parse(const char *option, const char *text, pm_duration_kind kind,
                       uint64_t *nanoseconds, GError **error) {
    static const char *const wanted[] = {
        [PM_DURATION_LENGTH] = "a time in seconds, or with a unit, such as 10, 500ms or 5m",
        [PM_DURATION_OFFSET] = "seconds into the recording, or a time such as 500ms or 5m",
        [PM_DURATION_CALL] = "a time in ns, us, ms or s, such as 5ms",
    };
    if (text == NULL) {
        return true;
    }
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    const char *name = end + strspn(end, " ");
    double unit = *name == '\0' && kind != PM_DURATION_CALL ? SECOND : unit_named(name);
    double value = number * unit;
    double shortest = kind == PM_DURATION_LENGTH ? MILLISECOND : 0;
    bool in_range = value >= shortest && value <= LONGEST;
    if (end == text || unit == 0 || !in_range) {
        return pm_fail_usage(error, "%s needs %s, not '%s'", option, wanted[kind], text);
    }
    *nanoseconds = (uint64_t)llround(value);
    return true;
}
