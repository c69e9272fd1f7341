// The part of perf's syntax for events that needs no perf to read it.
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>

G_BEGIN_DECLS

// Reads `cpu`, or a generic, cache, software or raw event with its modifiers. False for any other.
bool pm_event_syntax_parse(const char *name, struct perf_event_attr *attr);
// Whether the name is SYSTEM:NAME, perhaps with wildcards and modifiers.
bool pm_event_syntax_is_tracepoint(const char *name);
// Fails with the error for a well-formed event that this machine lacks.
bool pm_event_syntax_fail_missing(const char *name, GError **error);

G_END_DECLS
