// Off-CPU time. A sample taken as a thread leaves the CPU starts a wait, which weighs as much as
// the time until that thread runs again.
#pragma once

#include "profile/profile.h"
#include "resolve/stacks.h"
#include "resolve/tally.h"

G_BEGIN_DECLS

typedef struct pm_waits pm_waits;

// The arguments are borrowed. `stacks` gets the counts.
pm_waits *pm_waits_new(pm_stacks *stacks, const pm_tally *tally);
void pm_waits_free(pm_waits *waits);

// `thread` is the profile's id for the thread.
void pm_waits_begin(pm_waits *waits, uint32_t tid, uint32_t node, uint32_t thread, uint64_t time);
// Counts the thread's wait, if it has one.
void pm_waits_end(pm_waits *waits, uint32_t tid, uint64_t time);
// How many waits of this profile have no recorded end.
uint64_t pm_waits_dropped(const pm_waits *waits);

// A wait that outlasts a profile goes on in the next one. Locations do not outlast a profile, so
// its stack is carried over by name. At the end of a profile, call these in turn:

// Counts every open wait up to `time`.
void pm_waits_cut(pm_waits *waits, uint64_t time);
// The stacks that PM_AT_CARRIED locations refer to, or null.
const pm_profile *pm_waits_carried(const pm_waits *waits);
// After `finished` was made, with `placed` from pm_stacks_expand, and the stacks were emptied.
void pm_waits_carry(pm_waits *waits, const pm_profile *finished, const uint32_t *placed,
                    pm_profile *next);

G_END_DECLS
