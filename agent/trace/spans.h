// The agent's side of pm_spans (perfmap/trace.h). Any thread may call these; none calls the JVM.
#pragma once

#include "perfmap/trace.h"

// Notes that the thread has entered a call. False when it is inside another, which covers this one,
// or there is no room.
bool pm_spans_open(pm_spans *spans, uint64_t thread, uint64_t time);
// Ends a call. `is_open` is what pm_spans_open returned for it.
void pm_spans_close(pm_spans *spans, pm_call_span call, bool is_open, bool is_chosen);
