// The walk stage: turns stack copies and the agent's stacks into PM_STACK_WALKED, which holds no
// byte of the program's data.
#pragma once

#include "resolve/tasks.h"

G_BEGIN_DECLS

typedef struct pm_walk_stage pm_walk_stage;

// Both are borrowed.
pm_walk_stage *pm_walk_stage_new(const pm_recording *recording, pm_unwinder *unwinder);
void pm_walk_stage_free(pm_walk_stage *stage);

// Returns `record` itself if it needs no walk, and else a new one that is valid until the next
// call. `time` is the sample's, on the clock of the process's runtime.
const pm_record *pm_walk_stage_apply(pm_walk_stage *stage, const pm_record *record,
                                     const pm_recorded_process *process, uint64_t time);

G_END_DECLS
