#include "resolve/runtime.h"

#include "perfmap/clock.h"

pm_runtime *pm_runtime_new(uint32_t pid, pm_unwinder *unwinder) {
    pm_runtime *runtime = g_rc_box_new0(pm_runtime);
    runtime->pid = pid;
    runtime->unwinder = unwinder;
    return runtime;
}

pm_runtime *pm_runtime_ref(pm_runtime *runtime) {
    return g_rc_box_acquire(runtime);
}

void pm_runtime_changed(pm_runtime *runtime) {
    runtime->version++;
    pm_unwinder_forget_code(runtime->unwinder, runtime->jit);
}

static void clear_runtime(void *data) {
    pm_runtime *runtime = data;
    if (runtime->jit != NULL) {
        pm_runtime_changed(runtime);
    }
    pm_jit_free(runtime->jit);
    g_free(runtime->problem);
}

void pm_runtime_unref(pm_runtime *runtime) {
    if (runtime != NULL) {
        g_rc_box_release_full(runtime, clear_runtime);
    }
}

const pm_jit_identity *pm_runtime_journal(const pm_runtime *runtime) {
    const pm_jit *jit = pm_runtime_jit(runtime);
    const pm_jit_identity *identity = jit != NULL ? pm_jit_get_identity(jit) : NULL;
    return identity != NULL && identity->source == PM_JIT_JOURNAL ? identity : NULL;
}

bool pm_runtime_read_clock(pm_runtime *runtime, uint32_t tag, uint64_t time, uint64_t perf_time) {
    const pm_jit_identity *journal = pm_runtime_journal(runtime);
    if (journal != NULL && pm_clock_tag(journal->tag) != tag) {
        runtime->disowned = true;
        g_free(runtime->problem);
        runtime->problem = g_strdup_printf(
            "generated code of process %u has no names: its journal is not the recorded one",
            runtime->pid);
        return true;
    }
    if (perf_time == 0) {
        return false;
    }
    runtime->offsets[runtime->readings++ % PM_CLOCK_READINGS] = (int64_t)(time - perf_time);
    // A delay between reading the clock and renaming only ever lowers the difference. Older
    // readings are dropped because the clocks drift apart.
    runtime->offset = runtime->offsets[0];
    for (unsigned i = 1; i < MIN(runtime->readings, PM_CLOCK_READINGS); i++) {
        runtime->offset = MAX(runtime->offset, runtime->offsets[i]);
    }
    return runtime->readings == 1;
}

uint64_t pm_runtime_time(const pm_runtime *runtime, uint64_t perf_time, bool monotonic) {
    if (perf_time == 0 || runtime->jit == NULL) {
        return PM_TIME_UNKNOWN;
    }
    if (monotonic) {
        return perf_time + (uint64_t)pm_jit_get_identity(runtime->jit)->clock_shift;
    }
    return runtime->readings > 0 ? perf_time + (uint64_t)runtime->offset : PM_TIME_UNKNOWN;
}
