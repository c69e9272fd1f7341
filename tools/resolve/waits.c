#include "resolve/waits.h"

#include "record/copy.h"

struct pm_waits {
    const pm_recording *recording;
    pm_wait_taker take;
    void *context;
    GHashTable *open; // by tid: a sample whose time is the start of what is not yet passed on
    uint64_t dropped;
    bool has_samples, has_switches;
};

pm_waits *pm_waits_new(const pm_recording *recording, pm_wait_taker take, void *context) {
    pm_waits *waits = g_new(pm_waits, 1);
    *waits = (pm_waits){.recording = recording,
                        .take = take,
                        .context = context,
                        .open = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return waits;
}

void pm_waits_free(pm_waits *waits) {
    if (waits != NULL) {
        g_hash_table_unref(waits->open);
        g_free(waits);
    }
}

static void pass_on(const pm_waits *waits, pm_record *wait, uint64_t time) {
    if (time > wait->time) {
        wait->sample.period = time - wait->time;
        wait->time = time;
        waits->take(waits->context, wait);
    }
}

static void begin(pm_waits *waits, const pm_record *record, bool is_waiting) {
    waits->has_samples = true;
    // In folders that version 0.1.0 saved, a sample without kernel frames is of a thread that was
    // found waiting. perf's own sample of the same wait is the better one.
    if (is_waiting && record->sample.kernel_depth == 0) {
        return;
    }
    waits->dropped += is_waiting ? 1 : 0;
    pm_record *wait = pm_record_copy(record, waits->recording, NULL);
    wait->sample.labels.state = PM_THREAD_BLOCKED;
    g_hash_table_insert(waits->open, GUINT_TO_POINTER(record->tid), wait);
}

void pm_waits_add(pm_waits *waits, const pm_record *record) {
    pm_record *wait = g_hash_table_lookup(waits->open, GUINT_TO_POINTER(record->tid));
    if (record->kind == PM_RECORD_SAMPLE) {
        begin(waits, record, wait != NULL);
        return;
    }
    bool is_switch = record->kind == PM_RECORD_SWITCH;
    waits->has_switches |= is_switch;
    if (wait == NULL) {
        return;
    }
    if (record->kind == PM_RECORD_EXIT || (is_switch && !record->context_switch.out)) {
        pass_on(waits, wait, record->time);
        g_hash_table_remove(waits->open, GUINT_TO_POINTER(record->tid));
    } else if (is_switch && record->context_switch.preempted) {
        wait->sample.labels.state = PM_THREAD_RUNNABLE;
    }
}

void pm_waits_cut(pm_waits *waits, uint64_t time) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, waits->open);
    for (void *wait = NULL; g_hash_table_iter_next(&each, NULL, &wait);) {
        pass_on(waits, wait, time);
    }
}

bool pm_waits_lack_switches(const pm_waits *waits) {
    return waits->has_samples && !waits->has_switches;
}

uint64_t pm_waits_take_dropped(pm_waits *waits) {
    uint64_t dropped = waits->dropped;
    waits->dropped = 0;
    return dropped;
}
