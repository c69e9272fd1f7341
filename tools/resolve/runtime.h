// A process's generated code, and the link between perf's clock and the clock of that code.
//
// A runtime is shared, by reference count, between a process and its forks.
#pragma once

#include "unwind/unwind.h"

G_BEGIN_DECLS

enum { PM_CLOCK_READINGS = 4 };

typedef struct {
    uint32_t pid;          // as recorded
    pm_jit *jit;           // null until a file is found
    pm_unwinder *unwinder; // which caches what it learns of `jit`
    uint32_t version;      // changes whenever an answer of `jit` may have
    bool grows;            // it is still being written
    char *problem;         // why there is none, with the remedy
    bool disowned;         // `jit` turned out to be another process's
    bool clock_given_up;   // no need to wait for the clock thread: it is not in the recording
    size_t ticket;         // of the latest place that points into `jit`: see pipeline.h
    unsigned readings;
    int64_t offsets[PM_CLOCK_READINGS]; // the latest differences between the clocks
    int64_t offset;                     // add to perf's time
} pm_runtime;

// `unwinder` is borrowed.
pm_runtime *pm_runtime_new(uint32_t pid, pm_unwinder *unwinder);
pm_runtime *pm_runtime_ref(pm_runtime *runtime);
void pm_runtime_unref(pm_runtime *runtime);

// Call it when `jit` has read more, or has forgotten some.
void pm_runtime_changed(pm_runtime *runtime);

// The file to take names from, or null.
static inline pm_jit *pm_runtime_jit(const pm_runtime *runtime) {
    return runtime->disowned ? NULL : runtime->jit;
}

// The journal's identity, or null when the names come from no journal.
const pm_jit_identity *pm_runtime_journal(const pm_runtime *runtime);

// Takes in a rename of the agent's clock thread, which perf stamped with `perf_time` (0 when perf
// only found the thread so named). Returns whether earlier answers no longer hold.
bool pm_runtime_read_clock(pm_runtime *runtime, uint32_t tag, uint64_t time, uint64_t perf_time);

// A sample's time on the runtime's clock, or PM_TIME_UNKNOWN.
uint64_t pm_runtime_time(const pm_runtime *runtime, uint64_t perf_time, bool monotonic);

G_END_DECLS
