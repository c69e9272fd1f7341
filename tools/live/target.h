// The files that name one recorded process's code. They are opened early and held, because a
// container takes its files with it, and an upgrade replaces those of a running JVM.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

typedef struct {
    pm_process *process;
    bool is_jvm, alive;
    bool retired;         // the recording has reached its end
    GHashTable *binaries; // path to descriptor; a stand-in shares its parent's
    GArray *journals;     // descriptors: the agent's successive files, oldest first
    int map;              // stands in for the process's own map, or -1
    GHashTable *threads;  // thread id to its id in the process's own PID namespace
} pm_target;

// Takes over `process`. `parent` is given for a stand-in, and otherwise null.
pm_target *pm_target_new(pm_process *process, const pm_target *parent);
void pm_target_free(pm_target *target);

// Notes a mapping of code.
void pm_target_hold(pm_target *target, const pm_process_mapping *mapping);
// Catches up with the process, its journal and its threads. With `keep_history`, nothing is
// dropped.
void pm_target_poll(pm_target *target, bool keep_history);
// As pm_files.open.
int pm_target_open(pm_target *target, const char *path, pm_open_mode mode, GError **error);
pid_t pm_target_inner_tid(const pm_target *target, pid_t tid);
// A held binary alone, or -1.
int pm_target_open_held(const pm_target *target, const char *path);
// Writes the journal or map, and the thread ids, into a saved recording.
bool pm_target_save(pm_target *target, const char *directory, GError **error);

G_END_DECLS
