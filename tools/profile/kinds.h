// Folded text need not mark its Java and kernel frames. Compared with a profile that knows their
// kinds, each would then differ from itself.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// If `profile` is of such an input, gives each of its unmarked frames the kind that all frames of
// that name have in `other`.
void pm_profile_borrow_kinds(pm_profile *profile, const pm_profile *other);

G_END_DECLS
