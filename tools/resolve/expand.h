// Turns counted stacks of locations into a profile's stacks of frames.
#pragma once

#include "resolve/names.h"
#include "resolve/stacks.h"

G_BEGIN_DECLS

// Adds the stacks' counts to the profile. `carried` holds the stacks of PM_AT_CARRIED locations.
// Returns, for the caller to free, the profile's node for each node of the stacks that has a count.
uint32_t *pm_stacks_expand(const pm_stacks *stacks, pm_names *names, const pm_profile *carried,
                           pm_profile *profile);

G_END_DECLS
