// Turns a sample's stack into a path of steps: its owner, the user frames that can be trusted, its
// kernel frames and its labels.
#pragma once

#include "resolve/locations.h"

G_BEGIN_DECLS

// A sample in any form but PM_STACK_METHODS. A stack copy counts as one that cannot be walked.
typedef struct {
    const pm_sample *sample;
    const pm_event *event;
    pm_moment moment;
    uint32_t tid;
} pm_sampled;

// What a stack turned out to be.
typedef struct {
    bool is_virtual; // it is a virtual thread's
    bool too_deep;   // its chain hit the kernel's limit
    uint8_t frozen;  // pm_frozen_cause
} pm_stack_facts;

typedef struct pm_paths pm_paths;

// Both are borrowed.
pm_paths *pm_paths_new(pm_locations *locations, const pm_recording *recording);
void pm_paths_free(pm_paths *paths);

// Finds the steps of a sample. pm_paths_describe must be the next call.
pm_stack_facts pm_paths_follow(pm_paths *paths, const pm_sampled *sampled);
// Describes that path below `owner`, which is 0 for none. The builder must be given it next.
// Returns its added steps, which are valid until the next call.
const pm_step_id *pm_paths_describe(pm_paths *paths, pm_step_id owner, pm_path *path);

G_END_DECLS
