// A profile while it is being made, with everything that lasts exactly as long.
#pragma once

#include "resolve/paths.h"

G_BEGIN_DECLS

typedef struct {
    pm_profile *profile;
    pm_names *names;
    pm_builder *builder;
    pm_conveyor *conveyor;
    pm_locations locations;
    pm_paths *paths;
} pm_draft;

// `detail` is the profile's. The other arguments are borrowed.
pm_draft *pm_draft_new(unsigned detail, pm_kernel *kernel, const pm_kernel_code *kernel_code,
                       pm_unwinder *unwinder);
void pm_draft_free(pm_draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_draft, pm_draft_free)

// Forgets the samples so far.
void pm_draft_restart(pm_draft *draft);
// Completes the profile's stacks and counts. The caller may then take `profile` away.
void pm_draft_finish(pm_draft *draft);

G_END_DECLS
