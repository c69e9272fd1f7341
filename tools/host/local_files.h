// Finds recorded processes' files on this machine: where they were, inside a container that still
// runs, under --jit-dir and --symfs, or in a directory that `perfmap record --save` made.
#pragma once

#include "base/file.h"

G_BEGIN_DECLS

// `jit_dir` and `symfs` may be null. `recorded_by` is Unix nanoseconds at or after the recording's
// end, or 0: a process that started later only reuses a recorded PID.
pm_files *pm_local_files_new(const char *jit_dir, const char *symfs, int64_t recorded_by);
// Like a symfs, but a process's own binaries under `root`/PID come first.
pm_files *pm_saved_files_new(const char *jit_dir, const char *root);
void pm_local_files_free(pm_files *files);

G_END_DECLS
