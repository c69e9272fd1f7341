// All processes of a live recording, from their start until their last sample has its name. They
// are the resolver's source of files.
//
// Records pass here twice: at once, while their processes live, and again when the resolver gets
// them, after they have waited for the JVM's names. Times are of CLOCK_MONOTONIC.
#pragma once

#include "host/saved.h"
#include "live/attachment.h"
#include "sampler/sampler.h"

G_BEGIN_DECLS

// All is borrowed for the targets' life.
typedef struct {
    const pm_attachment_plan *plan;
    pm_sampler *sampler; // is told the layout of each JVM; or null
    pm_saved *saved;     // receives their journals, maps and thread ids; or null
    // An agent that a JVM starts with comes from the tool's JAVA_TOOL_OPTIONS, so it is the tool's
    // to stop, and its files are the tool's to remove.
    bool owns_agents;
} pm_targets_settings;

typedef struct pm_targets pm_targets;

pm_targets *pm_targets_new(const pm_targets_settings *settings);
// Leaves every JVM as it was found, and frees `targets`. Fails when an agent could not be stopped.
bool pm_targets_free(pm_targets *targets, GError **error);

// Lives as long as `targets`.
pm_files *pm_targets_files(pm_targets *targets);

// Adds a process that the user named, and takes it over. If it is a JVM by the time of
// pm_targets_are_attached, attaching must succeed.
void pm_targets_choose(pm_targets *targets, pm_process *process);
bool pm_targets_chosen_have_ended(const pm_targets *targets);
// Learns of processes and their files from a record that is fresh, and attaches each new JVM.
void pm_targets_note(pm_targets *targets, const pm_record *record);
// Catches up with the processes. Call it a few times a second.
void pm_targets_poll(pm_targets *targets);

// Whether all JVMs so far are attached or given up; with `chosen_only`, those that the user named.
bool pm_targets_are_attached(const pm_targets *targets, bool chosen_only);
// Fails when a JVM that the user named was given up. From here on no JVM is required.
bool pm_targets_check_attached(pm_targets *targets, GError **error);
// How many JVMs there have been.
unsigned pm_targets_jvms_seen(const pm_targets *targets);

// The time up to which samples need not wait for a JVM's answer.
uint64_t pm_targets_named_until(const pm_targets *targets, uint64_t now);
// Sampling has stopped: asks for the last names, and attaches no more JVMs.
void pm_targets_stop(pm_targets *targets);

// Call it before the resolver gets `record`. True when the resolver must get `labels` first.
bool pm_targets_pass(pm_targets *targets, const pm_record *record, pm_record *labels);
// No more samples come from before `time`: sampling began then, or an interval ended.
void pm_targets_forget_before(pm_targets *targets, uint64_t time);
// The resolver has all records up to `time`: drops the processes that had ended well before.
// Returns those of their PIDs that no other process has taken, as pid_t.
GArray *pm_targets_release(pm_targets *targets, uint64_t time);
// Saves the processes that were not dropped. Fails when any process could not be saved.
bool pm_targets_finish_saving(pm_targets *targets, GError **error);

G_END_DECLS
