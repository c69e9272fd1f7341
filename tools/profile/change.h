// The arithmetic of a comparison. Two runs seldom have the same length, so it works on shares.
#pragma once

#include "profile/labels.h"

G_BEGIN_DECLS

// What one event of the two profiles of a comparison adds up to.
typedef struct {
    uint64_t weights[PM_SIDES];
    bool counted; // both say how many samples they have; else no change is called real, or noise
    // As many samples of equal weight would be as noisy as the profile's own.
    double samples[PM_SIDES];
} pm_totals;

// `baseline` may be null.
pm_totals pm_totals_of(const pm_profile *profile, const pm_profile *baseline,
                       const uint32_t events[PM_SIDES]);

// The noise rule: by how much two shares with this mean may differ in equal runs. The page reads
// its values from a table.
double pm_noise(const pm_totals *totals, double mean_share);

typedef struct {
    double before, after; // shares, from 0 to 1
    double noise;
    bool real; // beyond sampling noise
} pm_change;

// The page's filters change every share, so page/change.js works out strength and score itself,
// with these numbers: the least strength beyond noise, and the least change of self that is likely.
#define PM_CHANGE_FAINTEST 0.3
#define PM_CHANGE_LIKELY 0.005

pm_change pm_change_of(const pm_totals *totals, const uint64_t weights[PM_SIDES]);
// How strong a change's colour is, up to 1. It grows with the changed part of the whole box, and is
// 0 for noise.
double pm_change_strength(const pm_change *change);
// What a method is ranked by: the higher, the likelier it is to be the cause of a slowdown.
double pm_change_score(const pm_change *self, const pm_change *total);

// Scales a series of weights that add up to `from`, so that they add up to exactly `to`. Each
// rounding error is carried to the next, so any run of neighbours is right to within one.
typedef struct {
    uint64_t from, to;
    uint64_t remainder;
} pm_scaler;

pm_scaler pm_scaler_make(uint64_t from, uint64_t to);
uint64_t pm_scaler_next(pm_scaler *scaler, uint64_t weight);

G_END_DECLS
