// Sweeps without BPF: looks at a process's threads through /proc, which wakes none of them.
//
// Linux shows only the stack pointer and the program counter of a blocked thread, so its other
// registers are 0. It shows nothing of one that waits for a CPU, so that time has no stack.
#pragma once

#include "sampler/ledger.h"
#include "sampler/members.h"

G_BEGIN_DECLS

typedef struct pm_proc_sweeper pm_proc_sweeper;

pm_proc_sweeper *pm_proc_sweeper_new(const pm_sampling_plan *plan, pm_wait_ledger *ledger,
                                     pm_outbox *outbox);
void pm_proc_sweeper_free(pm_proc_sweeper *sweeper);

// Call it whenever the ledger begins a sweep, with the time of the previous one or the start.
void pm_proc_sweeper_begin(pm_proc_sweeper *sweeper, uint64_t since);
// Then call this for each process, with the ledger's step.
void pm_proc_sweeper_sweep(pm_proc_sweeper *sweeper, pm_member *member, uint64_t weight);
// Whether the system has withheld a stack since the last call.
bool pm_proc_sweeper_take_refusal(pm_proc_sweeper *sweeper);

G_END_DECLS
