// --include and --exclude.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// Keeps the stacks that have a frame matching one of `include`, if there are any, and no frame
// matching one of `exclude`. Both are null-terminated, or null.
//
// A pattern matches anywhere in a frame's name or in its folded form, such as `a.B.run:7_[j]`.
// `*` stands for any text, a leading `^` for the start and a final `$` for the end, unless nothing
// ends so. Everything else is literal, because names are full of `.`, `$` and brackets. `style` is
// a pm_label_style.
void pm_profile_filter(pm_profile *profile, const char *const *include, const char *const *exclude,
                       unsigned style);

G_END_DECLS
