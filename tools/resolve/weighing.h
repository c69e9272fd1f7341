// The weighing stage: decides which samples count, by their event and time, and in what unit.
#pragma once

#include "resolve/resolver.h"

G_BEGIN_DECLS

typedef struct pm_weighing pm_weighing;

// Both are borrowed.
pm_weighing *pm_weighing_new(const pm_recording *recording, const pm_resolve_options *options);
void pm_weighing_free(pm_weighing *weighing);

// What a sample adds to the profile. Until pm_weighing_finish, weights are periods.
typedef struct {
    uint64_t time; // nanoseconds after the profile's start
    uint64_t samples, weight;
} pm_weighed;

// Says that the recording had begun by `time`, and lasted until then.
void pm_weighing_advance(pm_weighing *weighing, uint64_t time);
// Returns whether the sample counts.
bool pm_weighing_weigh(pm_weighing *weighing, const pm_record *record, pm_weighed *weighed);
// When the current profile starts, on the recording's clock; 0 when there are no times.
uint64_t pm_weighing_start(const pm_weighing *weighing);

// Gives the profile, whose counts have the recording's events, its own events, weights and
// duration, and starts the next interval. Fails when the options ask for an event or for times that
// the input lacks.
bool pm_weighing_finish(pm_weighing *weighing, pm_profile *profile, GError **error);
// One of the recording's events as the last finished profile has it; null if that leaves it out.
const pm_profile_event *pm_weighing_event(const pm_weighing *weighing, const pm_profile *profile,
                                          uint32_t event);

G_END_DECLS
