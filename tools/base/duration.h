// Lengths of time as users type them: `2.5`, `250us`, `500ms`, `10s`, `5m`, `1h`.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef enum {
    PM_DURATION_LENGTH, // of a recording or an interval: at least 1 ms; a bare number is seconds
    PM_DURATION_OFFSET, // into a recording: the same, from 0
    PM_DURATION_CALL,   // of a call: from 0, and with a unit, because none is obvious
} pm_duration_kind;

// A null `text` leaves `nanoseconds` as it is. The error is one of usage, and names `option`.
bool pm_duration_parse(const char *option, const char *text, pm_duration_kind kind,
                       uint64_t *nanoseconds, GError **error);

G_END_DECLS
