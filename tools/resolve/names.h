// The frames of each location, found once.
#pragma once

#include "native/kernel.h"
#include "profile/profile.h"
#include "resolve/locations.h"

G_BEGIN_DECLS

// A location's frames, outermost first. Valid until the next location is named.
typedef struct {
    const uint32_t *frames;
    uint32_t count;
    uint32_t leaf; // replaces the last frame when no Java frame follows: see PM_DETAIL_LEAF_LINES
} pm_frames;

typedef struct pm_names pm_names;

// All arguments are borrowed, and `locations` must not grow meanwhile. `made_in_kernel` is a tree
// of pm_kernel_code by address.
typedef struct {
    uint64_t start, size;
    char name[];
} pm_kernel_code;
pm_names *pm_names_new(pm_profile *profile, const pm_locations *locations, pm_kernel *kernel,
                       GTree *made_in_kernel);
void pm_names_free(pm_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_names, pm_names_free)

// For any location but an owner, a gap or a carried stack. Notes in the profile why a name is
// missing.
pm_frames pm_names_of(pm_names *names, uint32_t location);

G_END_DECLS
