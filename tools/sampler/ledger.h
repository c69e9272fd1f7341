// Turns what the sweeps see into samples of `wall` and `off-cpu`.
//
// A sweep looks at every thread once. One that is found waiting is booked the time since the
// previous sweep, which costs the same however often threads switch. While a thread stays in one
// wait its time adds up here, and is given out now and then with the same stack.
//
// A sweep needs a CPU itself, so the moment at which it comes depends a little on what the threads
// do. Waits of under a millisecond can then be seen half or twice as often as they should. The
// scheduler's exact totals therefore steer the weights, gently enough to leave each stack its
// share.
#pragma once

#include "sampler/outbox.h"
#include "sampler/plan.h"

G_BEGIN_DECLS

// A thread's nanoseconds since its start, by the scheduler. Both are 0 if that does not count.
typedef struct {
    uint64_t running, runnable;
} pm_thread_totals;

typedef struct pm_wait_ledger pm_wait_ledger;

pm_wait_ledger *pm_wait_ledger_new(const pm_sampling_plan *plan, pm_outbox *outbox);
void pm_wait_ledger_free(pm_wait_ledger *ledger);

// Call it first in each sweep. It ends the waits that the last one did not see, and gives out time
// that has gathered for long enough.
void pm_wait_ledger_begin_sweep(pm_wait_ledger *ledger, uint64_t now);
// Until the next call, each sighting weighs `weight` nanoseconds, and is no later than `latest`.
void pm_wait_ledger_set_step(pm_wait_ledger *ledger, uint64_t weight, uint64_t latest);
// A thread was seen in a new wait: a sample with its time, stack and state.
void pm_wait_ledger_begin(pm_wait_ledger *ledger, const pm_record *sighting,
                          pm_thread_totals totals);
// A thread has not run since the previous sweep saw it.
void pm_wait_ledger_extend(pm_wait_ledger *ledger, uint32_t tid, uint64_t time, bool runnable);
// Books time for which a thread waited for a CPU, where no stack is known.
void pm_wait_ledger_add_delay(pm_wait_ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time,
                              uint64_t delay);

// Gives out all the time that has gathered.
void pm_wait_ledger_pay_all(pm_wait_ledger *ledger, uint64_t now);
// Call it before a record goes out, so that the waits that came before it do too.
void pm_wait_ledger_precede(pm_wait_ledger *ledger, const pm_record *record);

G_END_DECLS
