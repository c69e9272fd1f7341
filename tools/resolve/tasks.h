// The recorded processes and threads, as they are at the time of the latest record. Nothing here
// depends on a profile.
#pragma once

#include "record/record.h"
#include "resolve/address_space.h"
#include "resolve/jit_files.h"
#include "resolve/runtime.h"

G_BEGIN_DECLS

typedef struct pm_tasks pm_tasks;

// One program image: an exec starts a new one.
typedef struct {
    uint32_t pid;
    char *name;
    bool has_own_name; // the name is its main thread's
    char *service, *container, *pod, *unit;
    pm_address_space space;
    pm_runtime *runtime;
    uint32_t generation; // changes whenever an address may have a new meaning
    uint32_t renames;    // changes with its name and labels
    int64_t started;     // Unix nanoseconds; 0 when unknown
    char *jvm_path;      // of the libjvm that it mapped, or null
    char *dump_path;     // of the jitdump that it mapped
    bool has_generated_code;
    bool jit_due; // there is a new reason to look for its JIT files

    // For pm_tasks alone:
    GQueue tasks;
    uint32_t running; // the threads that were announced and have not exited
    bool main_exited, ended;
    uint64_t ended_at;
} pm_recorded_process;

typedef struct {
    uint32_t tid;
    uint32_t inner_tid; // in its own PID namespace; 0 until asked for
    pm_recorded_process *process;
    char *comm;
    uint32_t index;  // small, and no other thread's while this one is known
    uint64_t serial; // no other thread ever has it, and it changes with `comm`

    // For pm_tasks alone:
    GList link; // in its process's `tasks`
    bool running, exited;
} pm_task;

// All of it is borrowed.
typedef struct {
    const pm_recording *recording;
    pm_modules *modules;
    pm_files *files;
    pm_jit_files *jit_files;
    pm_unwinder *unwinder;
    // Called before a process is freed, except by pm_tasks_free.
    void (*forget)(void *context, const pm_recorded_process *process);
    void *context;
} pm_tasks_setup;

pm_tasks *pm_tasks_new(const pm_tasks_setup *setup);
void pm_tasks_free(pm_tasks *tasks);

// Follows a mapping, a rename, a fork, an exit or new labels.
void pm_tasks_apply(pm_tasks *tasks, const pm_record *record);
// The thread, made if the recording never announced it. Valid until the next call on `tasks`.
pm_task *pm_tasks_get(pm_tasks *tasks, uint32_t pid, uint32_t tid);

// Looks for the process's JIT files if that is due.
void pm_tasks_open_runtime(pm_tasks *tasks, pm_recorded_process *process);
// The thread's id as its journal has it; 0 when that is not known, or there is no journal.
uint32_t pm_tasks_inner_tid(pm_tasks *tasks, pm_task *task);
// The thread's full Java name at a time on its runtime's clock, or else the kernel's name for it.
const char *pm_tasks_thread_name(pm_tasks *tasks, pm_task *task, uint64_t time);

// For live use: reads what the journals have gained.
void pm_tasks_refresh(pm_tasks *tasks);
// The set of the modules that some process has mapped.
GHashTable *pm_tasks_list_modules(const pm_tasks *tasks);
// Frees a process that has ended, if it is known.
void pm_tasks_forget_process(pm_tasks *tasks, uint32_t pid);
// Frees what only times before `time`, on the recording's clock, need: threads that have exited,
// processes that have ended, and old code. Hold no code or method across this call.
void pm_tasks_forget_before(pm_tasks *tasks, uint64_t time, bool monotonic);

G_END_DECLS
