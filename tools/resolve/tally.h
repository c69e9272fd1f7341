// Decides which samples count, and in what unit: one event, one time window, one weight.
// Every kind of input uses it.
#pragma once

#include "resolve/resolver.h"

G_BEGIN_DECLS

typedef enum {
    PM_TALLY_SKIP,
    PM_TALLY_COUNT,
    // Count it, after dropping all earlier counts: an event that ranks first has its first sample.
    PM_TALLY_RESTART,
} pm_tally_verdict;

typedef struct pm_tally pm_tally;

// `options` is borrowed.
pm_tally *pm_tally_new(const pm_resolve_options *options);
void pm_tally_free(pm_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_tally, pm_tally_free)

// Declares the input's next event, and returns its index. `name` may be "".
uint32_t pm_tally_add_event(pm_tally *tally, const char *name, bool counts_time);

// Judges a sample. `time` is in nanoseconds, or 0 when the input has none. A sample that counts is
// added to the profile with `period` as its weight, at the time that pm_tally_offset gives.
pm_tally_verdict pm_tally_sample(pm_tally *tally, uint32_t event, uint64_t time, uint64_t period);

// The part of the input that the profile covers, on the input's clock. Valid after a sample.
pm_span pm_tally_window(const pm_tally *tally);
// A time in nanoseconds after the profile's start.
uint64_t pm_tally_offset(const pm_tally *tally, uint64_t time);
// Extends the profile's duration to `time`.
void pm_tally_advance(pm_tally *tally, uint64_t time);

// Sets the profile's event, unit, weights, duration and quality shares, and starts the next
// interval. Fails when the options ask for an event or for times that the input lacks.
bool pm_tally_finish(pm_tally *tally, pm_profile *profile, GError **error);

G_END_DECLS
