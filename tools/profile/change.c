#include "profile/change.h"

#include "profile/stacks.h"

#include <math.h>

#define FAINTEST_NEW_OR_GONE 0.25
#define SHORTEST_PERIOD 1000
#define FEWEST_STACKS 20

// Folded text does not say whether it counts samples or adds up their periods. But among many
// stacks some have a single sample, so a large smallest count is a period.
static double counts_per_sample(const pm_profile *profile) {
    uint64_t smallest = UINT64_MAX;
    for (guint i = 0; i < profile->counts->len; i++) {
        smallest = MIN(smallest, g_array_index(profile->counts, pm_count, i).samples);
    }
    return profile->counts->len >= FEWEST_STACKS && smallest >= SHORTEST_PERIOD ? (double)smallest
                                                                                : 1;
}

// Kish's effective sample size: a few heavy samples are noisier than their number suggests.
static double effective_samples(const pm_profile *profile, uint64_t weight) {
    double squares = 0;
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        squares += (double)count->weight * (double)count->weight / (double)MAX(count->samples, 1);
    }
    return squares > 0 ? (double)weight * (double)weight / squares / counts_per_sample(profile) : 0;
}

pm_totals pm_totals_of(const pm_profile *profile, const pm_profile *baseline) {
    const pm_profile *profiles[PM_SIDES] = {profile, baseline};
    pm_totals totals = {0};
    for (int side = 0; side < PM_SIDES && profiles[side]; side++) {
        totals.weights[side] = pm_profile_weight(profiles[side]);
        totals.samples[side] = effective_samples(profiles[side], totals.weights[side]);
    }
    return totals;
}

static double share(const pm_totals *totals, const uint64_t weights[PM_SIDES], int side) {
    return (double)weights[side] / (double)MAX(totals->weights[side], 1);
}

static bool exceeds(const pm_change *change, double errors) {
    return change->errors > errors && fabs(change->after - change->before) > PM_NOISE_FLOOR;
}

// The two-proportion z-test.
pm_change pm_change_of(const pm_totals *totals, const uint64_t weights[PM_SIDES]) {
    pm_change change = {.before = share(totals, weights, PM_SIDE_BASELINE),
                        .after = share(totals, weights, PM_SIDE_PROFILE)};
    double before = totals->samples[PM_SIDE_BASELINE];
    double after = totals->samples[PM_SIDE_PROFILE];
    if (before > 0 && after > 0) {
        double pooled = (change.before * before + change.after * after) / (before + after);
        double variance = pooled * (1 - pooled) * (1 / before + 1 / after);
        change.errors = variance > 0 ? fabs(change.after - change.before) / sqrt(variance) : 0;
    }
    change.real = exceeds(&change, PM_NOISE_LIMIT);
    return change;
}

double pm_change_strength(const pm_change *change) {
    double certainty = pow(MIN(change->errors / PM_NOISE_LIMIT, 1), 2);
    if (change->before == 0 || change->after == 0) {
        return MAX(certainty, FAINTEST_NEW_OR_GONE);
    }
    return certainty *
           cbrt(fabs(change->after - change->before) / MAX(change->after, change->before));
}

// Self alone would miss a method that calls more, and total alone would put every caller beside the
// culprit. A likely change of self outweighs any total: where interpreted frames have no names, a
// caller's total swings with the moment at which it was compiled.
double pm_change_score(const pm_change *self, const pm_change *total) {
    double own = self->after - self->before;
    double sure = own > 0 ? 2 : -2;
    bool likely = exceeds(self, PM_NOISE_LIMIT / 2);
    return own + (likely ? sure : (total->after - total->before) / 2);
}

pm_scaler pm_scaler_make(uint64_t from, uint64_t to) {
    // There is no sense in scaling from or to nothing.
    return from == 0 || to == 0 ? (pm_scaler){1, 1, 0} : (pm_scaler){from, to, from / 2};
}

uint64_t pm_scaler_next(pm_scaler *scaler, uint64_t weight) {
    __uint128_t exact = (__uint128_t)weight * scaler->to + scaler->remainder;
    scaler->remainder = (uint64_t)(exact % scaler->from);
    return (uint64_t)(exact / scaler->from);
}
