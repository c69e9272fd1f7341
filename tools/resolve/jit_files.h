// Chooses the file that names a recorded process's generated code: its journal, else its jitdump,
// else its map. A file that belongs to another process is never used.
#pragma once

#include "base/file.h"
#include "jit/jit.h"
#include "record/record.h"

G_BEGIN_DECLS

typedef struct {
    uint32_t pid;          // as recorded
    const char *dump_path; // of a jitdump that the process mapped, or null
    int64_t started;       // Unix nanoseconds at or before the process's start; 0 when unknown
    // Whether a journal's identity is this process's.
    bool (*owns)(const void *context, const pm_jit_identity *identity);
    const void *context;
    // Then `owns` proves it, so journals in jit_dir are tried under any PID: a container's has
    // another.
    bool is_jvm;
    pm_recorder recorder;
} pm_jit_query;

typedef struct pm_jit_files pm_jit_files;

// `files` and `jit_dir`, which may be null, are borrowed.
pm_jit_files *pm_jit_files_new(pm_files *files, const char *jit_dir);
void pm_jit_files_free(pm_jit_files *jit_files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_jit_files, pm_jit_files_free)

// The process's code, or null with an error that says why, and the remedy.
pm_jit *pm_jit_files_open(pm_jit_files *jit_files, const pm_jit_query *query, GError **error);
// For live use: reads what a journal has gained, also when the agent has moved on to a new file.
// Returns whether any answer may have changed.
bool pm_jit_files_refresh(pm_jit_files *jit_files, uint32_t pid, pm_jit *jit);

G_END_DECLS
