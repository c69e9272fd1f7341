// The arithmetic of a comparison. Two runs seldom have the same length, so it works on shares.
#pragma once

#include "profile/labels.h"

G_BEGIN_DECLS

// A change of this many standard errors is more than sampling noise. Among thousands of methods,
// the usual two or three would often be reached by chance.
#define PM_NOISE_LIMIT 4.0
// Samples come in bursts, such as one collection or a run of interrupts. Two runs of one job differ
// by this share however many samples they have.
#define PM_NOISE_FLOOR 0.005

// What the two profiles of a comparison add up to.
typedef struct {
    uint64_t weights[PM_SIDES];
    // As many samples of equal weight would be as noisy as the profile's own.
    double samples[PM_SIDES];
} pm_totals;

pm_totals pm_totals_of(const pm_profile *profile, const pm_profile *baseline);

typedef struct {
    double before, after; // shares, from 0 to 1
    double errors;        // the size of the change, in standard errors
    bool real;            // beyond sampling noise
} pm_change;

pm_change pm_change_of(const pm_totals *totals, const uint64_t weights[PM_SIDES]);
// How strong a change's colour is, from 0 to 1. It grows with the changed part of the whole box,
// and fades into sampling noise.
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
