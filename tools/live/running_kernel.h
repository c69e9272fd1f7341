// Where the running kernel and its modules are, as perf would record it.
#pragma once

#include "host/snapshot.h"

G_BEGIN_DECLS

// The address of `_stext`; 0 when the kernel hides its addresses from this user.
uint64_t pm_running_kernel_start(void);
// What this user can do about hidden addresses.
const char *pm_running_kernel_remedy(void);
// Gives a PM_RECORD_MAPPING without a time for the kernel, and one for each module. False when
// their addresses are hidden.
bool pm_running_kernel_describe(pm_snapshot_visitor visit, void *context);

G_END_DECLS
