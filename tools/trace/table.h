// The results of a trace as a table.
#pragma once

#include "trace/results.h"

G_BEGIN_DECLS

// Methods without calls have rows only while there are no more of them than this.
enum { PM_TRACE_MAX_IDLE_ROWS = 20 };

// Whether a method has been instrumented. One that the JVM rejected afterwards has not.
static inline bool pm_traced_method_is_watched(const pm_traced_method *method) {
    return method->calls > 0 || (method->traced && method->refusal == NULL);
}

// A heading and a row for each method, by falling total time; or "" when there is no method.
// Overloaded methods, and with `signatures` all, show their parameters. `left_out` is the number of
// methods without calls that have no row.
char *pm_trace_table(const pm_trace_results *results, bool signatures, unsigned *left_out);

// Three digits and a unit, such as "12.3ms".
char *pm_trace_duration_text(uint64_t nanoseconds);

G_END_DECLS
