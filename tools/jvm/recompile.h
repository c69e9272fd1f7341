// `record --recompile`: gets full inline tables for the hot code of a running JVM.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

// Has the JVM discard hot code that was compiled while no agent listened, and waits, for ten
// seconds at most, until it has compiled that again. Call it while holding a lease. The wait ends
// early when another thread sets `*stop`, atomically; `stop` may be null.
bool pm_jvm_recompile(pm_process *process, const int *stop, GError **error);

G_END_DECLS
