// Adds to a profile what its recording and its runtimes say about it: times, garbage collections,
// losses, and the causes of poor stacks with their remedies.
#pragma once

#include "resolve/draft.h"

G_BEGIN_DECLS

// `start` is the profile's, on perf's clock. `event` is the counted one, or null. The profile's
// duration must be set.
void pm_draft_report(pm_draft *draft, const pm_recording *recording, const pm_event *event,
                     uint64_t start);

G_END_DECLS
