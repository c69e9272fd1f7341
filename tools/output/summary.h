// What a profile measures and how far it can be trusted, in words. The terminal and the page say
// the same. The caller frees every result.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// Whether the profile kept the event's counts.
bool pm_summary_has_event(const pm_profile *profile, uint32_t event);

// "1200 samples of cpu-clock in 3.10 s; unit: samples"
char *pm_summary_event_headline(const pm_profile *profile, uint32_t event);
// "0 lost, 0.0% unknown, 0.0% ambiguous, 1.5% interpreted, 0.2% truncated"
char *pm_summary_event_shares(const pm_profile *profile, uint32_t event);
// A sentence for each cause for doubt about one event, with a remedy where its share is large.
GStrv pm_summary_doubts(const pm_profile *profile, uint32_t event);
// The sentences that concern all events: losses, and the profile's own notes.
GStrv pm_summary_notes(const pm_profile *profile);

// The whole summary for a terminal: each event's headline, shares and large doubts, then the notes.
GStrv pm_summary_lines(const pm_profile *profile);

G_END_DECLS
