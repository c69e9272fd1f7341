#include "sampler/ledger.h"

// Every sample costs a walk, so the more threads wait, the longer their time gathers.
#define SHORTEST_GATHERING UINT64_C(500000000)
#define GATHERING_PER_THREAD UINT64_C(2000000)

enum {
    // Each new wait makes up for one part in so many of what earlier ones were off by.
    STEERING = 6,
    // In weights. The totals take time that a hypervisor steals for blocking, which must not pile
    // up.
    MAX_DEBT = 24,
    REMEMBERED_SWEEPS = 64,
};

// How the weights of one state compare with the scheduler's total for it.
typedef struct {
    bool is_open;
    uint64_t expected; // the total, if all that was booked since its last reading was right
    int64_t debt;
} state_account;

typedef struct {
    pm_kept_record *stack; // null when the last sweep did not see it wait
    bool runnable;
    uint64_t owed;
    uint64_t time;             // of the last sighting
    uint64_t sweep;            // in which that was
    state_account accounts[2]; // by `runnable`
} waiting_thread;

struct pm_wait_ledger {
    const pm_sampling_plan *plan;
    pm_outbox *outbox;
    GHashTable *waits; // by tid
    uint64_t weight, latest;
    uint64_t sweep, sweep_time;
    uint64_t paid; // when all waits were last given out
};

static void free_wait(void *wait) {
    pm_kept_record_unref(((waiting_thread *)wait)->stack);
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

static void pay(const pm_wait_ledger *ledger, waiting_thread *wait) {
    if (wait->owed == 0) {
        return;
    }
    bool is_mounted = wait->stack->record->sample.labels.virtual_thread != 0;
    pm_thread_state blocked = is_mounted ? PM_THREAD_PINNED : PM_THREAD_BLOCKED;
    const int events[] = {ledger->plan->wall, ledger->plan->off_cpu};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (events[i] != PM_PLAN_NO_EVENT) {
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

static waiting_thread *wait_of(const pm_wait_ledger *ledger, uint32_t tid) {
    return g_hash_table_lookup(ledger->waits, GUINT_TO_POINTER(tid));
}

static void book(const pm_wait_ledger *ledger, waiting_thread *wait, uint64_t time, bool runnable,
                 uint64_t weight) {
    if (wait->runnable != runnable) {
        pay(ledger, wait);
    }
    wait->runnable = runnable;
    wait->owed += weight;
    wait->accounts[runnable].expected += weight;
    wait->time = MIN(time, ledger->latest);
    wait->sweep = ledger->sweep;
}

// Call it after booking, so that a wait has no say in its own weight.
static void compare_with_total(const pm_wait_ledger *ledger, state_account *account,
                               uint64_t total) {
    int64_t most = MAX_DEBT * (int64_t)ledger->weight;
    int64_t debt = account->is_open ? account->debt + (int64_t)(total - account->expected) : 0;
    *account =
        (state_account){.is_open = true, .expected = total, .debt = CLAMP(debt, -most, most)};
}

void pm_wait_ledger_begin(pm_wait_ledger *ledger, const pm_record *sighting,
                          pm_thread_totals totals) {
    waiting_thread *wait = wait_of(ledger, sighting->tid);
    if (wait != NULL) {
        pay(ledger, wait);
        pm_kept_record_unref(wait->stack);
    } else {
        wait = g_new0(waiting_thread, 1);
        g_hash_table_insert(ledger->waits, GUINT_TO_POINTER(sighting->tid), wait);
    }
    wait->stack = pm_kept_record_new(sighting, ledger->plan->recording);
    bool runnable = sighting->sample.labels.state == PM_THREAD_RUNNABLE;
    state_account *account = &wait->accounts[runnable];
    int64_t weight = (int64_t)ledger->weight + account->debt / STEERING;
    book(ledger, wait, sighting->time, runnable, (uint64_t)MAX(weight, 0));
    if (totals.running != 0) {
        uint64_t blocked = ledger->sweep_time - totals.running - totals.runnable;
        compare_with_total(ledger, account, runnable ? totals.runnable : blocked);
    }
}

void pm_wait_ledger_extend(pm_wait_ledger *ledger, uint32_t tid, uint64_t time, bool runnable) {
    waiting_thread *wait = wait_of(ledger, tid);
    if (wait != NULL && wait->stack != NULL) {
        book(ledger, wait, time, runnable, ledger->weight);
    }
}

void pm_wait_ledger_add_delay(pm_wait_ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time,
                              uint64_t delay) {
    pm_record record = {.kind = PM_RECORD_SAMPLE, .pid = pid, .tid = tid, .time = time};
    pm_wait_ledger_precede(ledger, &record);
    g_autoptr(pm_kept_record) stack = pm_kept_record_new(&record, ledger->plan->recording);
    waiting_thread wait = {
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
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        waiting_thread *wait = value;
        if (wait->sweep != ledger->sweep) {
            pay(ledger, wait);
            g_clear_pointer(&wait->stack, pm_kept_record_unref);
        }
        if (ledger->sweep - wait->sweep > REMEMBERED_SWEEPS) {
            g_hash_table_iter_remove(&each);
        }
    }
    ledger->sweep++;
    ledger->sweep_time = now;
    uint64_t gathering =
        MAX(SHORTEST_GATHERING, GATHERING_PER_THREAD * g_hash_table_size(ledger->waits));
    if (now - ledger->paid >= gathering) {
        pm_wait_ledger_pay_all(ledger, now);
    }
}

// An exec ends the other threads first, and each of them has its own exit record.
void pm_wait_ledger_precede(pm_wait_ledger *ledger, const pm_record *record) {
    waiting_thread *wait = wait_of(ledger, record->tid);
    if (wait != NULL && wait->time <= record->time) {
        pay(ledger, wait);
        if (record->kind == PM_RECORD_EXIT) {
            g_hash_table_remove(ledger->waits, GUINT_TO_POINTER(record->tid));
        }
    }
}
