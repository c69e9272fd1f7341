#include "events/viewpoint.h"

#include "host/process.h"
#include "host/system.h"

#include <unistd.h>

struct pm_viewpoint {
    pid_t pid;
    pm_process *process; // null when it has ended unseen
    int64_t clock_shift;
    GHashTable *outer_tids, *inner_tids; // each by the other
    bool expired;
};

pm_viewpoint *pm_viewpoint_new(pid_t pid) {
    pm_viewpoint *viewpoint = g_new0(pm_viewpoint, 1);
    viewpoint->pid = pid;
    viewpoint->process = pm_process_open(pid, NULL);
    if (viewpoint->process != NULL) {
        viewpoint->clock_shift = pm_system_clock_offset(pid) - pm_system_clock_offset(getpid());
    }
    viewpoint->outer_tids = g_hash_table_new(NULL, NULL);
    viewpoint->inner_tids = g_hash_table_new(NULL, NULL);
    return viewpoint;
}

void pm_viewpoint_free(pm_viewpoint *viewpoint) {
    if (viewpoint != NULL) {
        pm_process_free(viewpoint->process);
        g_hash_table_unref(viewpoint->outer_tids);
        g_hash_table_unref(viewpoint->inner_tids);
        g_free(viewpoint);
    }
}

int64_t pm_viewpoint_clock_shift(const pm_viewpoint *viewpoint) {
    return viewpoint->clock_shift;
}

void pm_viewpoint_expire(pm_viewpoint *viewpoint) {
    viewpoint->expired = true;
}

// Threads that have ended may still have samples in the ring, so they are not dropped at once.
static void learn_threads(pm_viewpoint *viewpoint) {
    enum { KEPT_ENDED_THREADS = 4096 };
    g_autoptr(GArray) threads = pm_process_threads(viewpoint->process);
    if (g_hash_table_size(viewpoint->inner_tids) > threads->len + KEPT_ENDED_THREADS) {
        g_hash_table_remove_all(viewpoint->inner_tids);
        g_hash_table_remove_all(viewpoint->outer_tids);
    }
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!g_hash_table_contains(viewpoint->inner_tids, GINT_TO_POINTER(tid))) {
            pid_t inner = pm_process_inner_tid(viewpoint->process, tid);
            g_hash_table_insert(viewpoint->inner_tids, GINT_TO_POINTER(tid),
                                GINT_TO_POINTER(inner));
            g_hash_table_insert(viewpoint->outer_tids, GINT_TO_POINTER(inner),
                                GINT_TO_POINTER(tid));
        }
    }
}

pid_t pm_viewpoint_thread(pm_viewpoint *viewpoint, pid_t inner_tid) {
    if (inner_tid == 0 || viewpoint->process == NULL) {
        return viewpoint->pid;
    }
    if (viewpoint->process->inner_pid == viewpoint->pid) {
        return inner_tid;
    }
    if (viewpoint->expired &&
        !g_hash_table_contains(viewpoint->outer_tids, GINT_TO_POINTER(inner_tid))) {
        viewpoint->expired = false;
        learn_threads(viewpoint);
    }
    pid_t tid =
        GPOINTER_TO_INT(g_hash_table_lookup(viewpoint->outer_tids, GINT_TO_POINTER(inner_tid)));
    return tid != 0 ? tid : viewpoint->pid;
}
