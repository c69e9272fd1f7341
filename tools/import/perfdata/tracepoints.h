// The names of tracepoints and probes, from the kernel's event formats that perf saves.
#pragma once

#include "import/perfdata/attrs.h"

// Names each tracepoint among `attrs` that has no name yet.
void pm_tracepoints_name(pm_attrs *attrs, pm_cursor tracing_data);
