// The depth-first walk behind stacks.h, which merges the nodes that share a path of labels.
#pragma once

#include "profile/stacks.h"

typedef struct pm_tree_walk pm_tree_walk;

// Finds every node's children and counts. This needs no labels, so they can be made meanwhile.
pm_tree_walk *pm_tree_walk_new(const pm_profile *const profiles[PM_SIDES],
                               const uint32_t events[PM_SIDES], unsigned style);
void pm_tree_walk_free(pm_tree_walk *walk);

typedef struct {
    uint32_t index : 31; // in the profile's counts
    uint32_t side : 1;
} pm_count_id;

// Gets each stack without its parts, and with PM_STACKS_PARTS the pm_count_ids that they are made
// of. Returns false to stop the walk.
typedef bool (*pm_visitor)(const pm_stack *stack, const GArray *counts, void *data);

void pm_tree_walk_run(pm_tree_walk *walk, const pm_labels *labels, pm_visitor visit, void *data);
