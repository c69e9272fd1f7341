// All processes of a live recording, as the resolver's source of files.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

typedef struct pm_targets pm_targets;

// `keep_history` is for a recording that will be saved. With `owns_agents`, the agents in these
// processes came from the tool's JAVA_TOOL_OPTIONS, so their files are the tool's to remove.
pm_targets *pm_targets_new(bool keep_history, bool owns_agents);
void pm_targets_free(pm_targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_targets, pm_targets_free)

// Lives as long as `targets`.
pm_files *pm_targets_files(pm_targets *targets);

// Adds a process that runs already, with a reference of its own. `map` is -1, or a descriptor that
// stands for the process's map and outlives `targets`.
void pm_targets_add(pm_targets *targets, pm_process *process, int map);

// What the recording, or a look at /proc, says of its processes. `parent` may be 0. `time` is one
// of CLOCK_MONOTONIC at which the process existed.
void pm_targets_note_process(pm_targets *targets, pid_t pid, pid_t parent, uint64_t time);
void pm_targets_note_mapping(pm_targets *targets, pid_t pid, const pm_process_mapping *mapping);
void pm_targets_note_exit(pm_targets *targets, pid_t pid, pid_t tid);

// Catches up with the processes. Call it a few times a second.
void pm_targets_poll(pm_targets *targets);
// Drops the processes and threads that have exited. Call it once their samples have names.
void pm_targets_forget(pm_targets *targets);
// Writes their journals, maps and thread ids into a saved recording.
bool pm_targets_save(pm_targets *targets, const char *directory, GError **error);
// With `owns_agents`: stops the agent in the JVMs that still run, and removes its files.
void pm_targets_clean_up(pm_targets *targets);

G_END_DECLS
