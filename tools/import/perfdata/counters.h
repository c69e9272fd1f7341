// Samples that carry counter values (PERF_SAMPLE_READ), as with `-e '{cycles,instructions}:S'`.
// Such a record is one sample for each counter that has moved, with the difference as its period.
#pragma once

#include "import/perfdata/attrs.h"

typedef struct {
    GHashTable *last_values;
    const pm_attr *leader;
    pm_record sample;
    pm_cursor values; // those of `sample` that are still to come
} pm_counters;

void pm_counters_init(pm_counters *counters);
void pm_counters_clear(pm_counters *counters);

// Takes the READ field from a sample's body. Returns its values, or none if they have no ids.
pm_cursor pm_counters_take(const pm_attr *attr, pm_cursor *body);
// `sample` and `values` must stay valid until pm_counters_next has returned false.
void pm_counters_start(pm_counters *counters, const pm_attr *leader, const pm_record *sample,
                       pm_cursor values);
bool pm_counters_next(pm_counters *counters, pm_attrs *attrs, pm_record *record);
