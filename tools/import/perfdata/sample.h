// Decodes SAMPLE records.
#pragma once

#include "import/perfdata/attrs.h"

enum { PM_MAX_BRANCHES = 64 };

// What a sample has beyond its pm_record.
typedef struct {
    pm_cursor counters; // the values of PERF_SAMPLE_READ, if they have ids; see counters.h
    bool deferred;      // the user chain follows in a record with this cookie
    uint64_t cookie;
    uint64_t branch_chain[PM_MAX_BRANCHES + 1]; // holds the user chain of --call-graph lbr
} pm_sample_extras;

// Returns false for a damaged record.
bool pm_sample_decode(const pm_attr *attr, const pm_raw *raw, pm_record *record,
                      pm_sample_extras *extras);
