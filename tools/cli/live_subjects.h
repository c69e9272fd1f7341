// What a live recording looks at: running JVMs, or a command and all that it starts. This gets the
// agent into them, follows their processes, and afterwards leaves them as they were.
#pragma once

#include "import/perfdata/reader.h"
#include "jvm/command.h"
#include "live/targets.h"

typedef struct pm_subjects pm_subjects;

// Give either `pids`, the values of -p, or `command`, which is held until pm_subjects_release.
// From here on the tool catches signals. `keep_history` is for a recording that will be saved.
pm_subjects *pm_subjects_new(char *const *pids, char *const *command, bool keep_history,
                             GError **error);
// Waits for the command, undoes what was done to the JVMs, and frees `subjects`, which may be null.
// Returns the command's exit status, or else 1 when an agent could not be stopped, or else 0.
int pm_subjects_end(pm_subjects *subjects);

// The processes for perf, as pm_process.
const GPtrArray *pm_subjects_processes(const pm_subjects *subjects);
pm_targets *pm_subjects_targets(const pm_subjects *subjects);
// Whether frame pointers will give better stacks than copies: they all have them, and no agent.
bool pm_subjects_prefer_frame_pointers(const pm_subjects *subjects);
// Lets the command run.
bool pm_subjects_release(pm_subjects *subjects, GError **error);

// Readable when a signal is pending.
int pm_subjects_signals(const pm_subjects *subjects);
// Catches up with signals and processes. False when the user has asked to stop, or they have ended.
bool pm_subjects_poll(pm_subjects *subjects);
// How often to call that, in nanoseconds.
uint64_t pm_subjects_poll_interval(const pm_subjects *subjects);
// Learns of processes and their files from the recording.
void pm_subjects_note(pm_subjects *subjects, const pm_record *record);
// The time up to which samples can be named. With `last`, makes that now.
uint64_t pm_subjects_named_until(pm_subjects *subjects, bool last);
