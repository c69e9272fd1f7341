// A profile while it is being made, with every cache that lasts exactly as long.
#pragma once

#include "native/kernel.h"
#include "resolve/kernel_code.h"
#include "resolve/tasks.h"
#include "resolve/weighing.h"

G_BEGIN_DECLS

// What outlasts a profile. All of it is borrowed.
typedef struct {
    const pm_recording *recording;
    pm_tasks *tasks;
    pm_kernel *kernel;
    const pm_kernel_code *kernel_code;
    pm_unwinder *unwinder;
    pm_weighing *weighing;
    unsigned detail; // pm_detail
} pm_profile_setup;

typedef struct pm_profile_state pm_profile_state;

pm_profile_state *pm_profile_state_new(const pm_profile_setup *setup);
void pm_profile_state_free(pm_profile_state *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_profile_state, pm_profile_state_free)

// Names and counts a sample that has been walked and weighed. `time` is when its stack was taken,
// on the clock of its process's runtime.
void pm_profile_state_add(pm_profile_state *state, const pm_record *record, pm_task *task,
                          uint64_t time, const pm_weighed *weighed);
// Returns once no other thread uses a journal, until the next sample is added.
void pm_profile_state_release_journals(pm_profile_state *state);
// Lets go of a process that is about to be freed.
void pm_profile_state_forget(pm_profile_state *state, const pm_recorded_process *process);
// Completes the profile and gives it to the caller. After that the state can only be freed.
pm_profile *pm_profile_state_finish(pm_profile_state *state, GError **error);

G_END_DECLS
