// Copies of a kernel's symbols, by its build id. perf keeps them in its build-id cache. Where it
// has none, we keep one, of the kernel that was last running, in ~/.cache/perfmap.
#pragma once

#include "base/build_id.h"
#include "native/kallsyms.h"

G_BEGIN_DECLS

// The path of a copy, which the caller frees; or null.
char *pm_kallsyms_cache_find(const pm_build_id *id);
// A failure costs only time, and is not reported.
void pm_kallsyms_cache_store(const pm_kallsyms *kallsyms, const pm_build_id *id);

G_END_DECLS
