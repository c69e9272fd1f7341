// Counted stacks of locations. A sample's addresses become one node of a tree.
#pragma once

#include "profile/counts.h"
#include "profile/tree.h"
#include "resolve/locations.h"

G_BEGIN_DECLS

typedef struct {
    pm_locations locations;
    pm_tree tree; // labelled with locations
    pm_counts counts;
    bool keep_lines;
    uint64_t short_copies; // samples whose stack copy ended before their stack
    uint64_t deep_chains;  // samples whose chain hit the kernel's limit
} pm_stacks;

// `detail` is the profile's. `unwinder` is borrowed.
void pm_stacks_init(pm_stacks *stacks, unsigned detail, pm_unwinder *unwinder);
void pm_stacks_clear(pm_stacks *stacks);

typedef struct {
    const pm_sample *sample;
    const pm_event *event;
    pm_task *task; // with its `owner` set
    uint64_t time; // on its runtime's clock
    bool can_walk; // stack copies are of an architecture that the unwinder knows
} pm_placement;

// The node of the sample's whole stack.
uint32_t pm_stacks_place(pm_stacks *stacks, const pm_placement *placement);

G_END_DECLS
