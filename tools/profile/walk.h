// The depth-first walk behind stacks.h, which merges the nodes that share a path of labels.
#pragma once

#include "profile/stacks.h"

typedef struct pm_walk pm_walk;

// Finds every node's children and counts. This needs no labels, so they can be made meanwhile.
pm_walk *pm_walk_new(const pm_profile *const profiles[PM_SIDES], unsigned style);
void pm_walk_free(pm_walk *walk);

// Calls `visit` for each stack in order, until it returns false. `threads` maps each profile's
// thread ids to those of pm_part.
void pm_walk_run(pm_walk *walk, const pm_labels *labels, uint32_t *const threads[PM_SIDES],
                 bool (*visit)(const pm_stack *stack, void *data), void *data);
