// Off-CPU time. A sample taken as a thread leaves the CPU starts a wait, which weighs as much as
// the time until that thread runs again.
#pragma once

#include "resolve/draft.h"
#include "resolve/tally.h"

G_BEGIN_DECLS

typedef struct pm_waits pm_waits;

// `tally` is borrowed. Waits use a draft's builder directly, so its conveyor must carry no samples.
pm_waits *pm_waits_new(const pm_tally *tally);
void pm_waits_free(pm_waits *waits);

// `stack` is the builder's, and `thread` the profile's id for the thread.
void pm_waits_begin(pm_waits *waits, uint32_t tid, uint32_t stack, uint32_t thread, uint64_t time);
bool pm_waits_is_open(const pm_waits *waits, uint32_t tid);
// Counts the thread's wait, if it has one.
void pm_waits_end(pm_waits *waits, pm_draft *draft, uint32_t tid, uint64_t time);
// How many waits of this profile have no recorded end.
uint64_t pm_waits_dropped(const pm_waits *waits);

// Counts every open wait up to `time`, when the draft is about to be finished.
void pm_waits_cut(pm_waits *waits, pm_draft *draft, uint64_t time);
// Has the open waits go on in the next draft.
void pm_waits_carry(pm_waits *waits, const pm_draft *finished, pm_draft *next);

G_END_DECLS
