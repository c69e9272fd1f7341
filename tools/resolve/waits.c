#include "resolve/waits.h"

typedef struct {
    uint32_t stack, thread;
    uint64_t since;
} open_wait;

struct pm_waits {
    const pm_tally *tally;
    GHashTable *open; // by tid
    uint64_t dropped;
};

pm_waits *pm_waits_new(const pm_tally *tally) {
    pm_waits *waits = g_new(pm_waits, 1);
    *waits = (pm_waits){.tally = tally, .open = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return waits;
}

void pm_waits_free(pm_waits *waits) {
    if (waits != NULL) {
        g_hash_table_unref(waits->open);
        g_free(waits);
    }
}

uint64_t pm_waits_dropped(const pm_waits *waits) {
    return waits->dropped;
}

void pm_waits_begin(pm_waits *waits, uint32_t tid, uint32_t stack, uint32_t thread, uint64_t time) {
    open_wait *wait = g_new(open_wait, 1);
    *wait = (open_wait){.stack = stack, .thread = thread, .since = time};
    waits->dropped += g_hash_table_insert(waits->open, GUINT_TO_POINTER(tid), wait) ? 0 : 1;
}

bool pm_waits_is_open(const pm_waits *waits, uint32_t tid) {
    return g_hash_table_contains(waits->open, GUINT_TO_POINTER(tid));
}

// Books the part of the wait that lies in the window.
static void count_until(const pm_waits *waits, pm_draft *draft, open_wait *wait, uint64_t time) {
    uint64_t from = pm_tally_offset(waits->tally, wait->since);
    uint64_t to = pm_tally_offset(waits->tally, MIN(time, pm_tally_window(waits->tally).end));
    if (from < to) {
        pm_builder_count(draft->builder, wait->stack, wait->thread, to, 1, to - from);
    }
    wait->since = MAX(wait->since, time);
}

void pm_waits_end(pm_waits *waits, pm_draft *draft, uint32_t tid, uint64_t time) {
    open_wait *wait = g_hash_table_lookup(waits->open, GUINT_TO_POINTER(tid));
    if (wait != NULL) {
        count_until(waits, draft, wait, time);
        g_hash_table_remove(waits->open, GUINT_TO_POINTER(tid));
    }
}

void pm_waits_cut(pm_waits *waits, pm_draft *draft, uint64_t time) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->open);
    for (void *wait = NULL; g_hash_table_iter_next(&each, NULL, &wait);) {
        count_until(waits, draft, wait, time);
    }
}

void pm_waits_carry(pm_waits *waits, const pm_draft *finished, pm_draft *next) {
    const pm_profile *from = finished->profile;
    waits->dropped = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->open);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        open_wait *wait = value;
        wait->stack = pm_profile_copy_stack(next->profile, from,
                                            pm_builder_node(finished->builder, wait->stack));
        pm_thread owner = g_array_index(from->threads, pm_thread, wait->thread);
        wait->thread = pm_profile_add_thread(next->profile, owner.pid, owner.tid,
                                             pm_profile_string(from, owner.process_name),
                                             pm_profile_string(from, owner.name));
    }
}
