// What `record` and `top` share: the options that say what to sample, and the run itself.
#pragma once

#include "cli/profile_options.h"
#include "live/live.h"

// The options as typed, and what the settings borrow.
typedef struct {
    char *frequency, *count, *stack_size, *call_graph, *duration, *cgroup, *slower_than;
    char **events, **pids, **during;
    gboolean all, off_cpu, no_attach, recompile;
    GPtrArray *processes;
} pm_sampling;

// `sampling` starts as all zero.
void pm_sampling_add_options(pm_sampling *sampling, GOptionContext *context);
// Whether an option names something to record.
bool pm_sampling_has_target(const pm_sampling *sampling);
// Fills `settings`, whose `command` is set already, from these options and the checked `profile`.
bool pm_sampling_check(pm_sampling *sampling, pm_profile_options *profile,
                       pm_live_settings *settings, GError **error);
void pm_sampling_clear(pm_sampling *sampling);

// A pm_live_listener's `notice`.
void pm_sampling_say(void *context, const char *text);
// Runs the recording and reports a failure. Returns the exit status.
int pm_sampling_run(pm_live *live);
// Waits for the command and frees `live`. Returns the command's exit status if that is not 0, else
// 1 for a failure to clean up, else `status`.
int pm_sampling_end(pm_live *live, int status);
