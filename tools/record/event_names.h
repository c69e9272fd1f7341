// The names of perf's events, as perf and its users spell them.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

// Whether `wanted`, as a user types it, names the event that perf calls `name`.
bool pm_event_matches(const char *name, const char *wanted);
// Whether the periods of the event that perf calls `name` are nanoseconds.
bool pm_event_counts_time(const char *name);
// `cycles:P` for `cpu_atom/cycles/P`: the whole of which `name` is one kind of core's half. Null
// for any other event. The caller frees it.
char *pm_event_without_core(const char *name);
// `cycles` for `cycles:u`; `sched:sched_switch` stays as it is. The caller frees it.
char *pm_event_without_modifiers(const char *name);
// The modifiers at the end of `name`, such as "u"; "" when it has none.
const char *pm_event_modifiers(const char *name);
// Whether two inputs' events measure the same, whatever their modifiers and aliases.
bool pm_event_is_same(const char *name, const char *other);

G_END_DECLS
