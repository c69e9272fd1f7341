// Off-CPU time from perf's context switches. A sample taken as a thread leaves the CPU starts a
// wait. It is held until that thread runs again, and then passed on with the wait as its period.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

// Gets a sample whose time is the end of a wait, or of a part of it.
typedef void (*pm_wait_taker)(void *context, const pm_record *wait);

typedef struct pm_waits pm_waits;

// `recording` is borrowed.
pm_waits *pm_waits_new(const pm_recording *recording, pm_wait_taker take, void *context);
void pm_waits_free(pm_waits *waits);

// Takes any record, before it is applied to its process. A sample should have been walked.
void pm_waits_add(pm_waits *waits, const pm_record *record);
// Passes on every open wait as far as `time`. The rest of each stays open.
void pm_waits_cut(pm_waits *waits, uint64_t time);
// Whether there were samples, but no switch to end any.
bool pm_waits_lack_switches(const pm_waits *waits);
// How many waits have had no recorded end since the last call.
uint64_t pm_waits_take_dropped(pm_waits *waits);

G_END_DECLS
