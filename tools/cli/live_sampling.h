// The options that say what `record` and `top` sample.
#pragma once

#include "live/perf.h"

typedef struct {
    // As typed.
    char *frequency, *period, *stack_size, *call_graph, *duration;
    char **events, **pids;
    gboolean off_cpu;

    // After the check.
    pm_perf_settings perf;
    uint64_t nanoseconds; // of -d; 0 for no limit
} pm_sampling;

// Adds -p, -d, -F, -c, -e, --off-cpu, --call-graph and --stack-size. `sampling` starts as all zero.
void pm_sampling_add_options(pm_sampling *sampling, GOptionContext *context);
bool pm_sampling_check(pm_sampling *sampling, GError **error);
void pm_sampling_clear(pm_sampling *sampling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pm_sampling, pm_sampling_clear)
