// Samples counted by node, thread and time slice. Memory follows the number of distinct keys:
// slices double in width whenever time outgrows them.
#pragma once

#include "base/memory.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

#define PM_MAX_SLICES 256U

// The samples whose stack ends at `node`. Several counts may share all three keys: add them.
typedef struct {
    uint32_t node, thread, slice;
    uint64_t samples, weight;
} pm_count;

typedef struct {
    GArray *counts;       // pm_count
    uint64_t slice_width; // nanoseconds; 0 when time is not kept
    GArray *latest;       // by node: the index of its newest count
    guint merge_at;
} pm_counts;

void pm_counts_init(pm_counts *counts, bool keep_time);
void pm_counts_clear(pm_counts *counts);
// The width that slices have once they reach `time`.
uint64_t pm_counts_slice_width(uint64_t time);
void pm_counts_add(pm_counts *counts, uint32_t node, uint32_t thread, uint64_t time,
                   uint64_t samples, uint64_t weight);

// Brings what pm_counts_add will need for the node into the cache.
PM_PREFETCHER void pm_counts_prefetch(const pm_counts *counts, uint32_t node) {
    uint32_t latest =
        node < counts->latest->len ? g_array_index(counts->latest, uint32_t, node) : UINT32_MAX;
    if (latest < counts->counts->len) {
        __builtin_prefetch(&g_array_index(counts->counts, pm_count, latest));
    }
}

G_END_DECLS
