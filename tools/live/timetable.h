// When the intervals of a live recording end. Sampling runs ahead of the resolver, so an interval
// is first cut, and later closed. Times are of CLOCK_MONOTONIC.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

#define PM_NEVER UINT64_MAX

typedef struct {
    uint64_t start, interval;
    uint64_t deadline, next_cut; // may be PM_NEVER
    uint64_t open_since;         // the start of the oldest interval that is not closed
    GArray *cuts;                // the ends of those that are cut, oldest first
} pm_timetable;

// `duration` and `interval` are 0 for none.
void pm_timetable_init(pm_timetable *table, uint64_t start, uint64_t duration, uint64_t interval);
// Accepts a table that is all zero.
void pm_timetable_clear(pm_timetable *table);

// Notes a cut at `time`, which is at or after `next_cut`.
void pm_timetable_cut(pm_timetable *table, uint64_t time);
// Sampling has stopped at `time`: there are no more cuts.
void pm_timetable_stop(pm_timetable *table, uint64_t time);
// The end of the oldest interval that is not closed; PM_NEVER until it is cut, and for the last.
uint64_t pm_timetable_open_until(const pm_timetable *table);
void pm_timetable_close(pm_timetable *table);

G_END_DECLS
