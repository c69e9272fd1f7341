// What a profile measures and how far it can be trusted, in words. The terminal and the page say
// the same.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// "1200 samples of cpu-clock in 3.10 s; unit: samples"
char *pm_summary_headline(const pm_profile *profile);
// "0 lost, 0.0% unknown, 0.0% ambiguous, 1.5% interpreted, 0.2% truncated"
char *pm_summary_shares(const pm_profile *profile);
// A sentence with its remedy for each share that is large, and then the profile's own notes.
GStrv pm_summary_advice(const pm_profile *profile);

static inline double pm_percent(uint64_t part, uint64_t whole) {
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

G_END_DECLS
