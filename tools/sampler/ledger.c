#include "sampler/ledger.h"

// Every sample costs a walk, so the more threads wait, the longer their time gathers.
#define SHORTEST_GATHERING UINT64_C(500000000)
#define GATHERING_PER_THREAD UINT64_C(2000000)

typedef struct {
    pm_kept_record *stack;
    bool runnable;
    uint64_t owed;
    uint64_t time;  // of the last sighting
    uint64_t sweep; // in which that was
} open_wait;

struct pm_wait_ledger {
    const pm_sampling_plan *plan;
    pm_outbox *outbox;
    GHashTable *waits; // by tid
    uint64_t weight, latest;
    uint64_t sweep;
    uint64_t paid; // when all waits were last given out
};

static void free_wait(void *wait) {
    pm_kept_record_unref(((open_wait *)wait)->stack);
    g_free(wait);
}

pm_wait_ledger *pm_wait_ledger_new(const pm_sampling_plan *plan, pm_outbox *outbox) {
    pm_wait_ledger *ledger = g_new(pm_wait_ledger, 1);
    *ledger = (pm_wait_ledger){.plan = plan,
                               .outbox = outbox,
                               .waits = g_hash_table_new_full(NULL, NULL, NULL, free_wait)};
    return ledger;
}

void pm_wait_ledger_free(pm_wait_ledger *ledger) {
    if (ledger != NULL) {
        g_hash_table_unref(ledger->waits);
        g_free(ledger);
    }
}

static void pay(const pm_wait_ledger *ledger, open_wait *wait) {
    bool is_mounted = wait->stack->record->sample.labels.virtual_thread != 0;
    pm_thread_state blocked = is_mounted ? PM_THREAD_PINNED : PM_THREAD_BLOCKED;
    const int events[] = {ledger->plan->wall, ledger->plan->off_cpu};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (events[i] != PM_PLAN_NO_EVENT && wait->owed > 0) {
            pm_sample_use use = {.time = wait->time,
                                 .period = wait->owed,
                                 .event = (uint32_t)events[i],
                                 .state = wait->runnable ? PM_THREAD_RUNNABLE : blocked};
            pm_outbox_put_sample(ledger->outbox, wait->stack, use);
        }
    }
    wait->owed = 0;
}

void pm_wait_ledger_set_step(pm_wait_ledger *ledger, uint64_t weight, uint64_t latest) {
    ledger->weight = weight;
    ledger->latest = latest;
}

static open_wait *wait_of(const pm_wait_ledger *ledger, uint32_t tid) {
    return g_hash_table_lookup(ledger->waits, GUINT_TO_POINTER(tid));
}

static void book(const pm_wait_ledger *ledger, open_wait *wait, uint64_t time, bool runnable) {
    if (wait->runnable != runnable) {
        pay(ledger, wait);
    }
    wait->runnable = runnable;
    wait->owed += ledger->weight;
    wait->time = MIN(time, ledger->latest);
    wait->sweep = ledger->sweep;
}

void pm_wait_ledger_begin(pm_wait_ledger *ledger, const pm_record *sighting) {
    open_wait *wait = wait_of(ledger, sighting->tid);
    if (wait != NULL) {
        pay(ledger, wait);
        pm_kept_record_unref(wait->stack);
    } else {
        wait = g_new0(open_wait, 1);
        g_hash_table_insert(ledger->waits, GUINT_TO_POINTER(sighting->tid), wait);
    }
    wait->stack = pm_kept_record_new(sighting, ledger->plan->recording);
    book(ledger, wait, sighting->time, sighting->sample.labels.state == PM_THREAD_RUNNABLE);
}

void pm_wait_ledger_extend(pm_wait_ledger *ledger, uint32_t tid, uint64_t time, bool runnable) {
    open_wait *wait = wait_of(ledger, tid);
    if (wait != NULL) {
        book(ledger, wait, time, runnable);
    }
}

void pm_wait_ledger_add_delay(pm_wait_ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time,
                              uint64_t delay) {
    pm_record record = {.kind = PM_RECORD_SAMPLE, .pid = pid, .tid = tid, .time = time};
    pm_wait_ledger_precede(ledger, &record);
    g_autoptr(pm_kept_record) stack = pm_kept_record_new(&record, ledger->plan->recording);
    open_wait wait = {
        .stack = stack, .runnable = true, .owed = delay, .time = MIN(time, ledger->latest)};
    pay(ledger, &wait);
}

void pm_wait_ledger_pay_all(pm_wait_ledger *ledger, uint64_t now) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->waits);
    for (void *wait = NULL; g_hash_table_iter_next(&each, NULL, &wait);) {
        pay(ledger, wait);
    }
    ledger->paid = now;
}

void pm_wait_ledger_begin_sweep(pm_wait_ledger *ledger, uint64_t now) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->waits);
    for (void *wait = NULL; g_hash_table_iter_next(&each, NULL, &wait);) {
        if (((open_wait *)wait)->sweep != ledger->sweep) {
            pay(ledger, wait);
            g_hash_table_iter_remove(&each);
        }
    }
    ledger->sweep++;
    uint64_t gathering =
        MAX(SHORTEST_GATHERING, GATHERING_PER_THREAD * g_hash_table_size(ledger->waits));
    if (now - ledger->paid >= gathering) {
        pm_wait_ledger_pay_all(ledger, now);
    }
}

void pm_wait_ledger_precede(pm_wait_ledger *ledger, const pm_record *record) {
    // An exec ends the other threads first, and each of them has its own exit record.
    open_wait *wait = wait_of(ledger, record->tid);
    if (wait != NULL && wait->time <= record->time) {
        pay(ledger, wait);
    }
}
