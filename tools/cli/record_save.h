// The folder of `record --save`, which `resolve -i` reads. doc/record.md gives its layout. It holds
// stack copies, so only its owner can read it.
#pragma once

#include "live/targets.h"
#include "resolve/resolver.h"

typedef struct pm_save pm_save;

// `directory` must be new or empty.
pm_save *pm_save_new(const char *directory, bool off_cpu, GError **error);
// Removes what pm_save_new made if nothing was recorded.
void pm_save_free(pm_save *save);

// The descriptor of its perf.data.
int pm_save_recording(const pm_save *save);
// Adds all that names the samples. `write_error` is the errno of writing the recording, or 0.
bool pm_save_finish(pm_save *save, int write_error, pm_targets *targets,
                    const pm_resolver *resolver, GError **error);
