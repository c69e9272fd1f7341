// Turns a sample's addresses into a path of steps: its owner, the user frames that can be trusted,
// and its kernel frames.
#pragma once

#include "resolve/locations.h"

G_BEGIN_DECLS

typedef struct {
    const pm_sample *sample;
    const pm_event *event;
    const pm_task *task; // with its `owner` set
    uint64_t time;       // on its runtime's clock
    bool can_walk;       // stack copies are of an architecture that the unwinder knows
} pm_sampled;

// Why stacks were cut short.
typedef struct {
    uint64_t short_copies; // the stack copy ended before the stack
    uint64_t deep_chains;  // the chain hit the kernel's limit
} pm_cuts;

typedef struct pm_paths pm_paths;

// `locations` is borrowed.
pm_paths *pm_paths_new(pm_locations *locations);
void pm_paths_free(pm_paths *paths);

// Describes the sample's path, which the builder must be given next. Returns its added steps, which
// are valid until the next call.
const pm_step_id *pm_paths_follow(pm_paths *paths, const pm_sampled *sampled, pm_path *path);
pm_cuts *pm_paths_cuts(pm_paths *paths);

G_END_DECLS
