// The flat view of a profile: each method's own weight, and that of the stacks that it is on.
#pragma once

#include "profile/labels.h"
#include "profile/role.h"

G_BEGIN_DECLS

// Where the event's measure blames the caller, `self` goes by role, and a label has only a total.
typedef struct {
    char *name;
    char *callee; // the heaviest of the callees that `self` includes; or null
    pm_role role;
    bool is_label;
    uint64_t self[PM_SIDES];  // index with PM_SIDE_PROFILE unless there is a baseline
    uint64_t total[PM_SIDES]; // a recursive method counts once for each stack
} pm_method_row;

// pm_method_row, by falling self and total, and then by name. The array owns the names.
// `baseline` may be null. With `style` 0 a method is one row, however it ran. Processes and threads
// have no row, unless a stack ends at them.
GArray *pm_methods_of_events(const pm_profile *profile, const pm_profile *baseline,
                             const uint32_t events[PM_SIDES], unsigned style);

G_END_DECLS
