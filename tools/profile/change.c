#include "profile/change.h"

#include <math.h>

// Among thousands of methods, the usual two or three would often be reached by chance.
#define STANDARD_ERRORS 4.0
// Samples come in bursts, such as one collection or a run of interrupts. So two runs of one job
// differ however many samples they have: by this part of a share, within these limits.
#define BURST 0.25
#define SMALLEST_BURST 0.003
#define LARGEST_BURST 0.005

// Kish's effective sample size: a few heavy samples are noisier than their number suggests.
static double effective_samples(const pm_profile *profile, uint32_t event) {
    double squares = 0;
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        if (count->event == event) {
            squares += pow((double)count->weight, 2) / (double)MAX(count->samples, 1);
        }
    }
    return squares > 0 ? pow((double)pm_profile_event_at(profile, event)->weight, 2) / squares : 0;
}

pm_totals pm_totals_of(const pm_profile *profile, const pm_profile *baseline,
                       const uint32_t events[PM_SIDES]) {
    const pm_profile *profiles[PM_SIDES] = {profile, baseline};
    pm_totals totals = {.counted = baseline != NULL};
    for (int side = 0; side < PM_SIDES && profiles[side]; side++) {
        const pm_profile_event *event = pm_profile_event_at(profiles[side], events[side]);
        totals.weights[side] = event->weight;
        totals.samples[side] = baseline ? effective_samples(profiles[side], events[side]) : 0;
        totals.counted = totals.counted && !event->uncounted && totals.samples[side] > 0;
    }
    return totals;
}

// The two-proportion z-test.
double pm_noise(const pm_totals *totals, double mean_share) {
    double burst = CLAMP(BURST * mean_share, SMALLEST_BURST, LARGEST_BURST);
    if (!totals->counted) {
        return burst;
    }
    double variance =
        mean_share * (1 - mean_share) * (1 / totals->samples[0] + 1 / totals->samples[1]);
    return MAX(STANDARD_ERRORS * sqrt(variance), burst);
}

static double share(const pm_totals *totals, const uint64_t weights[PM_SIDES], int side) {
    return (double)weights[side] / (double)MAX(totals->weights[side], 1);
}

static double size_of(const pm_change *change) {
    return fabs(change->after - change->before);
}

pm_change pm_change_of(const pm_totals *totals, const uint64_t weights[PM_SIDES]) {
    pm_change change = {.before = share(totals, weights, PM_SIDE_BASELINE),
                        .after = share(totals, weights, PM_SIDE_PROFILE)};
    change.noise = pm_noise(totals, (change.before + change.after) / 2);
    change.real = totals->counted && size_of(&change) > change.noise;
    return change;
}

double pm_change_strength(const pm_change *change) {
    if (size_of(change) <= change->noise) {
        return 0;
    }
    return MAX(cbrt(size_of(change) / MAX(change->after, change->before)), PM_CHANGE_FAINTEST);
}

// Self alone would miss a method that calls more, and total alone would put every caller beside the
// culprit. A likely change of self outweighs any total: where interpreted frames have no names, a
// caller's total swings with the moment at which it was compiled.
double pm_change_score(const pm_change *self, const pm_change *total) {
    double own = self->after - self->before;
    double sure = own > 0 ? 2 : -2;
    bool likely = size_of(self) > MAX(self->noise / 2, PM_CHANGE_LIKELY);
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
