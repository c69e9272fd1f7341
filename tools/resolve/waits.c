#include "resolve/waits.h"

typedef struct {
    uint32_t node, thread;
    uint64_t since;
} wait;

struct pm_waits {
    pm_stacks *stacks;
    const pm_tally *tally;
    GHashTable *open; // by tid
    pm_profile *carried;
    uint64_t dropped;
};

pm_waits *pm_waits_new(pm_stacks *stacks, const pm_tally *tally) {
    pm_waits *waits = g_new(pm_waits, 1);
    *waits = (pm_waits){
        .stacks = stacks, .tally = tally, .open = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return waits;
}

void pm_waits_free(pm_waits *waits) {
    if (waits != NULL) {
        g_hash_table_unref(waits->open);
        pm_profile_free(waits->carried);
        g_free(waits);
    }
}

uint64_t pm_waits_dropped(const pm_waits *waits) {
    return waits->dropped;
}

void pm_waits_begin(pm_waits *waits, uint32_t tid, uint32_t node, uint32_t thread, uint64_t time) {
    wait *begun = g_new(wait, 1);
    *begun = (wait){.node = node, .thread = thread, .since = time};
    waits->dropped += g_hash_table_insert(waits->open, GUINT_TO_POINTER(tid), begun) ? 0 : 1;
}

// Books the part of the wait that lies in the window, slice by slice.
static void count_until(pm_waits *waits, wait *open, uint64_t time) {
    pm_counts *counts = &waits->stacks->counts;
    uint64_t from = pm_tally_offset(waits->tally, open->since);
    uint64_t to = pm_tally_offset(waits->tally, MIN(time, pm_tally_window(waits->tally).end));
    pm_counts_reach(counts, to);
    for (uint64_t samples = 1; from < to; samples = 0) {
        uint64_t width = counts->slice_width;
        uint64_t part = width > 0 ? MIN(to - from, width - from % width) : to - from;
        pm_counts_add(counts, open->node, open->thread, from, samples, part);
        from += part;
    }
    open->since = MAX(open->since, time);
}

void pm_waits_end(pm_waits *waits, uint32_t tid, uint64_t time) {
    wait *open = g_hash_table_lookup(waits->open, GUINT_TO_POINTER(tid));
    if (open != NULL) {
        count_until(waits, open, time);
        g_hash_table_remove(waits->open, GUINT_TO_POINTER(tid));
    }
}

void pm_waits_cut(pm_waits *waits, uint64_t time) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->open);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        wait *open = value;
        count_until(waits, open, time);
        // Even a wait that has only just begun needs its stack named.
        pm_counts_add(&waits->stacks->counts, open->node, open->thread, 0, 0, 0);
    }
}

const pm_profile *pm_waits_carried(const pm_waits *waits) {
    return waits->carried;
}

void pm_waits_carry(pm_waits *waits, const pm_profile *finished, const uint32_t *placed,
                    pm_profile *next) {
    pm_profile_free(waits->carried);
    waits->carried = pm_profile_new(finished->detail);
    waits->dropped = 0;
    pm_stacks *stacks = waits->stacks;
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->open);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        wait *open = value;
        pm_location whole = {
            .kind = PM_AT_CARRIED,
            .value = pm_profile_copy_stack(waits->carried, finished, placed[open->node])};
        open->node =
            pm_tree_child(&stacks->tree, PM_ROOT, pm_locations_add(&stacks->locations, whole));
        pm_thread owner = g_array_index(finished->threads, pm_thread, open->thread);
        open->thread = pm_profile_add_thread(next, owner.pid, owner.tid,
                                             pm_profile_string(finished, owner.process_name),
                                             pm_profile_string(finished, owner.name));
    }
}
