// A live recording: perf's pipe, read some way behind the present, into the resolver.
#pragma once

#include "cli/live_sampling.h"
#include "resolve/resolver.h"

// All is borrowed for the recording's life.
typedef struct {
    const pm_sampling *sampling;
    char *const *command; // null to record the JVMs of -p
    pm_resolve_options resolve;
    uint64_t interval; // nanoseconds of each profile; 0 for one at the end
    const char *save;  // the folder of --save, or null
    int input;         // a descriptor whose readiness ends pm_live_step early, or -1
} pm_live_settings;

typedef enum {
    PM_LIVE_RUNNING,
    PM_LIVE_INTERVAL, // an interval is complete: take its profile
    PM_LIVE_ENDED,    // take the last profile
} pm_live_state;

typedef struct {
    double seconds;   // since sampling began
    uint64_t samples; // resolved so far
    uint64_t lost;
    int64_t interval_start; // Unix time in microseconds
} pm_live_progress;

typedef struct pm_live pm_live;

pm_live *pm_live_new(const pm_live_settings *settings);
// Returns when perf is sampling and the command, if there is one, runs.
bool pm_live_start(pm_live *live, GError **error);
// Works or waits for a fraction of a second. The recording ends with -d, a signal or its subjects.
pm_live_state pm_live_step(pm_live *live);
void pm_live_stop(pm_live *live);
pm_live_progress pm_live_get_progress(const pm_live *live);
// The profile since the last call.
pm_profile *pm_live_take(pm_live *live, GError **error);
// After the last profile: completes --save, and tells whether all was recorded.
bool pm_live_finish(pm_live *live, GError **error);
// Waits for the command, cleans up and frees `live`. Returns the command's exit status if that is
// not 0, and otherwise `status`, or 1 for a failure to clean up.
int pm_live_end(pm_live *live, int status);
