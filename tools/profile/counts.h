// Samples counted by node, thread, event and time slice. Memory follows the number of distinct
// stacks: slices start narrow, and double in width when that is what makes the counts too many.
#pragma once

#include "base/memory.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

// The samples whose stack ends at `node`. Several counts may share all their keys: add them.
typedef struct {
    uint32_t node, thread, slice;
    uint16_t event;
    uint8_t state; // pm_thread_state
    bool restored; // a caller that the chain had skipped was put back
    uint64_t samples, weight;
} pm_count;

typedef struct {
    GArray *counts;       // pm_count
    uint64_t slice_width; // nanoseconds, a millisecond times a power of two; 0 without time
    uint32_t last_slice;
    GArray *latest; // by node: the index of its newest count
    guint merge_at;
} pm_counts;

void pm_counts_init(pm_counts *counts, bool keep_time);
void pm_counts_clear(pm_counts *counts);
// Makes the slices at least this wide.
void pm_counts_widen(pm_counts *counts, uint64_t width);
// Makes all counts at least `delay` nanoseconds later, by whole slices. Returns by how much.
uint64_t pm_counts_delay(pm_counts *counts, uint64_t delay);
// `time`, in nanoseconds, takes the place of the count's slice.
void pm_counts_add(pm_counts *counts, pm_count count, uint64_t time);

// These bring what pm_counts_add will need for the node into the cache: first the one, later the
// other.
PM_PREFETCHER void pm_counts_prefetch_index(const pm_counts *counts, uint32_t node) {
    if (node < counts->latest->len) {
        __builtin_prefetch(&g_array_index(counts->latest, uint32_t, node));
    }
}

PM_PREFETCHER void pm_counts_prefetch(const pm_counts *counts, uint32_t node) {
    uint32_t latest =
        node < counts->latest->len ? g_array_index(counts->latest, uint32_t, node) : UINT32_MAX;
    if (latest < counts->counts->len) {
        __builtin_prefetch(&g_array_index(counts->counts, pm_count, latest));
    }
}

G_END_DECLS
