// perf's names for events.
#pragma once

#include "import/perfdata/attrs.h"

// The name that perf would give an event whose recording does not name it. The caller frees it.
char *pm_event_name_from_attr(const pm_attr *attr);
