// One recorded process, and the files that name its code. They are opened early and held, because a
// container takes its files with it, and an upgrade replaces those of a running JVM.
#pragma once

#include "host/saved.h"
#include "live/attachment.h"
#include "live/binaries.h"

G_BEGIN_DECLS

typedef struct {
    pm_process *process;
    // On CLOCK_MONOTONIC: when it was first and last known to exist. `ended` is 0 while it runs.
    uint64_t seen, ended;
    bool is_jvm;
    bool chosen;  // the user named it
    bool exiting; // its main thread has exited
    pm_process_labels labels;
    bool labels_given;         // the resolver has them
    pm_attachment *attachment; // of a JVM; whoever sets it also frees it

    GHashTable *binaries, *unmapped; // sets of pm_held_binary
    guint binaries_checked;   // how many there were when they were last compared with its mappings
    GArray *journals;         // descriptors: the agent's successive files, oldest first
    guint journals_passed;    // so many of them the resolver has had, or has no use for
    uint64_t journal_found;   // when the newest was
    uint64_t layout_searched; // bytes of the newest
    GHashTable *threads;      // thread id to its id in the process's own PID namespace
} pm_target;

// Takes over `process`. It starts with the binaries and labels of `parent`, which may be null.
pm_target *pm_target_new(pm_process *process, const pm_target *parent, uint64_t seen);
void pm_target_free(pm_target *target);

// It runs another program, perhaps as another user or in another root.
void pm_target_note_exec(pm_target *target);
void pm_target_note_mapping(pm_target *target, pm_binaries *binaries, const pm_mapping *mapping);
void pm_target_note_thread(pm_target *target, pid_t tid);
void pm_target_forget_thread(pm_target *target, pid_t tid);
// Catches up with the process and its journal, whose earlier files are closed once the resolver has
// had them, unless `keep_history`. Asking whether it has ended is the costly part.
void pm_target_poll(pm_target *target, bool may_have_ended, bool keep_history);
// No more samples come from before `time`, so journal files that were replaced by then are skipped.
void pm_target_forget_before(pm_target *target, uint64_t time);
// The layout for the sampler, once for each file of the journal, when that has it; else null.
GBytes *pm_target_take_layout(pm_target *target);

// These are as in pm_files.
int pm_target_open_mapped(const pm_target *target, const char *path, uint64_t inode,
                          GError **error);
int pm_target_open_jit(pm_target *target, const char *path, GError **error);
bool pm_target_has_next_journal(const pm_target *target);
pid_t pm_target_inner_tid(pm_target *target, pid_t tid);

// Adds the journal or map, and the thread ids.
bool pm_target_save(pm_target *target, pm_saved *saved, GError **error);

G_END_DECLS
