// What the tool asks of an agent that is to trace (perfmap/trace.h).
#pragma once

#include "perfmap/trace.h"

#include <glib.h>

G_BEGIN_DECLS

// The request for `patterns`. The error is one of usage.
GBytes *pm_trace_request_new(char *const *patterns, uint64_t threshold, bool wants_callers,
                             GError **error);

G_END_DECLS
