#include "profile/counts.h"

enum {
    FIRST_SLICE_WIDTH = 1000000,
    FIRST_MERGE = 1 << 20,
};

void pm_counts_init(pm_counts *counts, bool keep_time) {
    *counts = (pm_counts){
        .counts = g_array_new(FALSE, FALSE, sizeof(pm_count)),
        .slice_width = keep_time ? FIRST_SLICE_WIDTH : 0,
        .latest = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .merge_at = FIRST_MERGE,
    };
}

void pm_counts_clear(pm_counts *counts) {
    g_clear_pointer(&counts->counts, g_array_unref);
    g_clear_pointer(&counts->latest, g_array_unref);
}

static int compare_keys(const void *left, const void *right) {
    const pm_count *a = left;
    const pm_count *b = right;
    if (a->node != b->node) {
        return a->node < b->node ? -1 : 1;
    }
    if (a->thread != b->thread) {
        return a->thread < b->thread ? -1 : 1;
    }
    return (a->slice > b->slice) - (a->slice < b->slice);
}

static bool absorb(pm_count *into, const pm_count *count) {
    if (compare_keys(into, count) != 0) {
        return false;
    }
    into->samples += count->samples;
    into->weight += count->weight;
    return true;
}

// Equal keys pile up when threads take turns on a node, and when slices widen.
static void merge_equal_keys(pm_counts *counts) {
    g_array_sort(counts->counts, compare_keys);
    pm_count *all = &g_array_index(counts->counts, pm_count, 0);
    guint kept = 0;
    for (guint i = 0; i < counts->counts->len; i++) {
        if (kept == 0 || !absorb(&all[kept - 1], &all[i])) {
            g_array_index(counts->latest, uint32_t, all[i].node) = kept;
            all[kept++] = all[i];
        }
    }
    g_array_set_size(counts->counts, kept);
    counts->merge_at = MAX(kept * 3, FIRST_MERGE);
}

uint64_t pm_counts_slice_width(uint64_t time) {
    uint64_t width = FIRST_SLICE_WIDTH;
    while (time / PM_MAX_SLICES >= width) {
        width *= 2;
    }
    return width;
}

static void widen(pm_counts *counts, uint64_t width) {
    int shift = __builtin_ctzll(width / counts->slice_width);
    for (guint i = 0; i < counts->counts->len; i++) {
        pm_count *count = &g_array_index(counts->counts, pm_count, i);
        count->slice = (uint32_t)((uint64_t)count->slice >> shift);
    }
    counts->slice_width = width;
}

void pm_counts_add(pm_counts *counts, uint32_t node, uint32_t thread, uint64_t time,
                   uint64_t samples, uint64_t weight) {
    pm_count count = {.node = node, .thread = thread, .samples = samples, .weight = weight};
    if (counts->slice_width > 0) {
        if (time / PM_MAX_SLICES >= counts->slice_width) {
            widen(counts, pm_counts_slice_width(time));
        }
        count.slice = (uint32_t)(time / counts->slice_width);
    }
    while (node >= counts->latest->len) {
        *(uint32_t *)pm_array_extend(counts->latest, sizeof(uint32_t)) = UINT32_MAX;
    }
    uint32_t *latest = &g_array_index(counts->latest, uint32_t, node);
    if (*latest < counts->counts->len &&
        absorb(&g_array_index(counts->counts, pm_count, *latest), &count)) {
        return;
    }
    *latest = counts->counts->len;
    *(pm_count *)pm_array_extend(counts->counts, sizeof count) = count;
    if (counts->counts->len >= counts->merge_at) {
        merge_equal_keys(counts);
    }
}
