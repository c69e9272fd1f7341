// Adding profiles up: several inputs, or the intervals of one recording.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// Adds all of `other` to `sum`, which keeps its detail. Events are matched by name. Where one side
// counts samples of another period, both become the time or events that they stand for. Profiles
// that say when they began keep their places in time; others follow each other. Both must
// have been assessed, and the sum then is too.
//
// Fails, leaving `sum` fit only to be freed, when an event's units cannot be brought together.
bool pm_profile_add(pm_profile *sum, const pm_profile *other, GError **error);

G_END_DECLS
