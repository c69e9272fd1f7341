// The recorded processes and threads, as they are at the time of the latest record.
#pragma once

#include "base/table.h"
#include "import/perfdata/reader.h"
#include "resolve/address_space.h"
#include "resolve/jit_files.h"
#include "resolve/runtime.h"

G_BEGIN_DECLS

// One program image: an exec starts a new one.
typedef struct {
    uint32_t pid;
    char *name;
    pm_address_space space;
    pm_runtime *runtime;
    // Addresses to steps; see locations.h. Calls are few and hot, so they are kept apart from the
    // sampled instructions, which are many and cold.
    pm_table calls, leaves;
    uint64_t generation; // no other process has it, and it changes whenever an address may have a
                         // new meaning
    uint32_t threads;    // that have not exited
    int64_t started;     // Unix nanoseconds; 0 when unknown
    char *dump_path;     // of the jitdump that it mapped
    bool is_jvm, has_generated_code;
    bool jit_due; // there is a new reason to look for its JIT files
} pm_process;

typedef struct {
    uint32_t tid;
    uint32_t inner_tid; // in its own PID namespace; 0 until asked for
    pm_process *process;
    char *comm;
    bool exited;
    uint32_t thread;      // its id in the profile that is being made
    uint32_t owner;       // the step that its stacks start with; 0 when that must be found again
    uint64_t owner_until; // when its Java name is next looked at
} pm_task;

typedef struct pm_tasks pm_tasks;

// All arguments are borrowed.
pm_tasks *pm_tasks_new(const pm_recording *recording, pm_modules *modules, pm_files *files,
                       pm_jit_files *jit_files);
void pm_tasks_free(pm_tasks *tasks);

// Follows a mapping, a rename, a fork or an exit.
void pm_tasks_apply(pm_tasks *tasks, const pm_record *record);
// The thread, made if the recording never announced it. Valid until the next call on `tasks`.
pm_task *pm_tasks_get(pm_tasks *tasks, uint32_t pid, uint32_t tid);

// Looks for the process's JIT files if that is due.
void pm_tasks_open_runtime(pm_tasks *tasks, pm_process *process);
// The thread's full Java name at a time on its runtime's clock, or else the kernel's name for it.
const char *pm_tasks_thread_name(pm_tasks *tasks, pm_task *task, uint64_t time);

// For live use: reads what the journals have gained. Returns whether any answer may have changed.
bool pm_tasks_refresh(pm_tasks *tasks);
// Drops every reference to a node or a location, and the threads and processes that have exited.
// Journals forget what only times before `time`, on perf's clock, need.
void pm_tasks_forget(pm_tasks *tasks, uint64_t time, bool monotonic);

G_END_DECLS
