#include "profile/counts.h"

enum {
    FIRST_SLICE_WIDTH = 1000000,
    FIRST_MERGE = 1 << 21,
    // Time is never made coarser than this many slices, however many counts that takes.
    FEWEST_SLICES = 256,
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
    if (a->event != b->event) {
        return a->event - b->event;
    }
    if (a->state != b->state) {
        return a->state - b->state;
    }
    if (a->restored != b->restored) {
        return a->restored ? 1 : -1;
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

static void merge_neighbours(pm_counts *counts) {
    pm_count *all = &g_array_index(counts->counts, pm_count, 0);
    guint kept = 0;
    for (guint i = 0; i < counts->counts->len; i++) {
        if (kept == 0 || !absorb(&all[kept - 1], &all[i])) {
            g_array_index(counts->latest, uint32_t, all[i].node) = kept;
            all[kept++] = all[i];
        }
    }
    g_array_set_size(counts->counts, kept);
}

// The slice is the last key, so sorted counts stay sorted.
static void double_width(pm_counts *counts) {
    for (guint i = 0; i < counts->counts->len; i++) {
        g_array_index(counts->counts, pm_count, i).slice /= 2;
    }
    counts->last_slice /= 2;
    counts->slice_width *= 2;
}

void pm_counts_widen(pm_counts *counts, uint64_t width) {
    while (counts->slice_width > 0 && counts->slice_width < width) {
        double_width(counts);
    }
}

uint64_t pm_counts_delay(pm_counts *counts, uint64_t delay) {
    if (counts->slice_width == 0) {
        return delay;
    }
    while (delay / counts->slice_width >= UINT32_MAX - counts->last_slice) {
        double_width(counts);
    }
    uint32_t slices = (uint32_t)((delay + counts->slice_width - 1) / counts->slice_width);
    for (guint i = 0; i < counts->counts->len; i++) {
        g_array_index(counts->counts, pm_count, i).slice += slices;
    }
    counts->last_slice += slices;
    return slices * counts->slice_width;
}

// Equal keys pile up when threads take turns on a node.
static void compact(pm_counts *counts) {
    g_array_sort(counts->counts, compare_keys);
    merge_neighbours(counts);
    while (counts->counts->len > FIRST_MERGE / 4 * 3 && counts->last_slice >= FEWEST_SLICES) {
        double_width(counts);
        merge_neighbours(counts);
    }
    counts->merge_at = MAX(counts->counts->len * 2, FIRST_MERGE);
}

void pm_counts_add(pm_counts *counts, pm_count count, uint64_t time) {
    count.slice = 0;
    if (counts->slice_width > 0) {
        while (G_UNLIKELY(time >> 32 >= counts->slice_width)) {
            double_width(counts);
        }
        count.slice = (uint32_t)(time / counts->slice_width);
        counts->last_slice = MAX(counts->last_slice, count.slice);
    }
    while (count.node >= counts->latest->len) {
        *(uint32_t *)pm_array_extend(counts->latest, sizeof(uint32_t)) = UINT32_MAX;
    }
    uint32_t *latest = &g_array_index(counts->latest, uint32_t, count.node);
    if (*latest < counts->counts->len &&
        absorb(&g_array_index(counts->counts, pm_count, *latest), &count)) {
        return;
    }
    *latest = counts->counts->len;
    *(pm_count *)pm_array_extend(counts->counts, sizeof count) = count;
    if (counts->counts->len >= counts->merge_at) {
        compact(counts);
    }
}
