#include "live/targets.h"

#include "host/mapped_file.h"
#include "jvm/agent.h"
#include "jvm/jvm.h"
#include "live/perf.h"
#include "live/target.h"

#include <fcntl.h>

typedef struct {
    pid_t pid, tid;
} thread_id;

struct pm_targets {
    pm_files files;
    bool keep_history, owns_agents;
    GHashTable *by_pid;
    GArray *exited_threads; // thread_id
};

static pm_target *find(const pm_targets *targets, pid_t pid) {
    return g_hash_table_lookup(targets->by_pid, GINT_TO_POINTER(pid));
}

static GPtrArray *list(const pm_targets *targets) {
    GPtrArray *all = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, targets->by_pid);
    for (void *target = NULL; g_hash_table_iter_next(&iterator, NULL, &target);) {
        g_ptr_array_add(all, target);
    }
    return all;
}

// A binary is asked for under the first process that mapped it, which may be long gone. The caller
// checks that it gets the recorded file.
static int open_for_forgotten(const pm_targets *targets, const char *path, pm_open_mode mode,
                              GError **error) {
    if (mode == PM_OPEN_NOFOLLOW) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "%s: its process has ended", path);
        return -1;
    }
    g_autoptr(GPtrArray) all = list(targets);
    int fd = -1;
    for (guint i = 0; fd < 0 && i < all->len; i++) {
        fd = pm_target_open_held(all->pdata[i], path);
    }
    return fd >= 0 ? fd : pm_file_open(AT_FDCWD, path, mode, error);
}

static int open_file(pm_files *files, uint32_t pid, const char *path, pm_open_mode mode,
                     GError **error) {
    const pm_targets *targets = (const pm_targets *)files;
    pm_target *target = find(targets, (pid_t)pid);
    return target != NULL ? pm_target_open(target, path, mode, error)
                          : open_for_forgotten(targets, path, mode, error);
}

static int open_path(pm_files *files, uint32_t pid, const char *path, GError **error) {
    return open_file(files, pid, path, PM_OPEN_FOLLOW, error);
}

static int open_mapped(pm_files *files, uint32_t pid, const char *path, uint64_t inode,
                       GError **error) {
    const pm_target *target = find((const pm_targets *)files, (pid_t)pid);
    if (target == NULL) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "%s: its process has ended", path);
        return -1;
    }
    return pm_mapped_file_open(target->process, path, inode, error);
}

static int open_jit(pm_files *files, uint32_t pid, const char *path, GError **error) {
    return open_file(files, pid, path, PM_OPEN_NOFOLLOW, error);
}

static uint32_t inner_tid(pm_files *files, uint32_t pid, uint32_t tid) {
    const pm_target *target = find((const pm_targets *)files, (pid_t)pid);
    return target != NULL ? (uint32_t)pm_target_inner_tid(target, (pid_t)tid) : 0;
}

pm_targets *pm_targets_new(bool keep_history, bool owns_agents) {
    pm_targets *targets = g_new(pm_targets, 1);
    *targets = (pm_targets){
        .files = {.open_path = open_path,
                  .open_mapped = open_mapped,
                  .open_jit = open_jit,
                  .inner_tid = inner_tid,
                  .open = open_file},
        .keep_history = keep_history,
        .owns_agents = owns_agents,
        .by_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pm_target_free),
        .exited_threads = g_array_new(FALSE, FALSE, sizeof(thread_id)),
    };
    return targets;
}

void pm_targets_free(pm_targets *targets) {
    if (targets != NULL) {
        g_hash_table_unref(targets->by_pid);
        g_array_unref(targets->exited_threads);
        g_free(targets);
    }
}

pm_files *pm_targets_files(pm_targets *targets) {
    return &targets->files;
}

static void insert(pm_targets *targets, pm_target *target) {
    g_hash_table_insert(targets->by_pid, GINT_TO_POINTER(target->process->pid), target);
}

void pm_targets_add(pm_targets *targets, pm_process *process, int map) {
    pm_target *target = pm_target_new(pm_process_ref(process), NULL);
    target->is_jvm = true;
    target->map = map;
    g_autoptr(GArray) mappings = pm_process_mappings(process);
    for (guint i = 0; i < mappings->len; i++) {
        const pm_process_mapping *mapping = &g_array_index(mappings, pm_process_mapping, i);
        if (mapping->executable) {
            pm_target_hold(target, mapping);
        }
    }
    pm_target_poll(target, targets->keep_history);
    insert(targets, target);
}

// A JVM that is in the middle of exiting takes its agent along, so a failure to detach is none.
static void clean_up(const pm_targets *targets, const pm_target *target) {
    if (!targets->owns_agents) {
        return;
    }
    pm_attach_result result = PM_ATTACH_OK;
    g_autoptr(pm_jvm) jvm = pm_jvm_inspect(target->process, NULL);
    if (jvm == NULL || pm_agent_detach(target->process, &result, NULL) ||
        !pm_process_refresh(target->process)) {
        pm_agent_remove_files(target->process);
    }
}

// Null also when the PID has passed to a newer process.
static pm_process *open_as_of(pid_t pid, uint64_t time) {
    const double margin = 0.1;
    double elapsed = (double)(pm_system_now() - time) / 1e9;
    g_autoptr(pm_process) process = pm_process_open(pid, NULL);
    return process != NULL && pm_process_age(process) + margin >= elapsed
               ? g_steal_pointer(&process)
               : NULL;
}

void pm_targets_note_process(pm_targets *targets, pid_t pid, pid_t parent, uint64_t time) {
    const pm_target *known = find(targets, pid);
    if (known != NULL && !known->retired) {
        return;
    }
    pm_process *process = open_as_of(pid, time);
    const pm_target *model = process == NULL ? find(targets, parent) : NULL;
    if (process == NULL) {
        process = pm_process_stand_in(pid, model != NULL ? model->process : NULL);
    }
    insert(targets, pm_target_new(process, model));
}

void pm_targets_note_mapping(pm_targets *targets, pid_t pid, const pm_process_mapping *mapping) {
    pm_target *target = find(targets, pid);
    if (target != NULL) {
        pm_target_hold(target, mapping);
    }
}

void pm_targets_note_exit(pm_targets *targets, pid_t pid, pid_t tid) {
    pm_target *target = find(targets, pid);
    if (target != NULL && pid == tid) {
        target->retired = true;
    } else if (target != NULL && g_hash_table_contains(target->threads, GINT_TO_POINTER(tid))) {
        thread_id thread = {pid, tid};
        g_array_append_val(targets->exited_threads, thread);
    }
}

void pm_targets_poll(pm_targets *targets) {
    g_autoptr(GPtrArray) all = list(targets);
    for (guint i = 0; i < all->len; i++) {
        pm_target_poll(all->pdata[i], targets->keep_history);
    }
}

static gboolean drop_if_gone(G_GNUC_UNUSED void *pid, void *value, void *targets) {
    const pm_target *target = value;
    if (!target->retired || target->alive) {
        return FALSE;
    }
    clean_up(targets, target);
    return TRUE;
}

void pm_targets_forget(pm_targets *targets) {
    if (targets->keep_history) {
        return;
    }
    for (guint i = 0; i < targets->exited_threads->len; i++) {
        thread_id thread = g_array_index(targets->exited_threads, thread_id, i);
        const pm_target *target = find(targets, thread.pid);
        if (target != NULL) {
            g_hash_table_remove(target->threads, GINT_TO_POINTER(thread.tid));
        }
    }
    g_array_set_size(targets->exited_threads, 0);
    g_hash_table_foreach_remove(targets->by_pid, drop_if_gone, targets);
}

bool pm_targets_save(pm_targets *targets, const char *directory, GError **error) {
    g_autoptr(GPtrArray) all = list(targets);
    for (guint i = 0; i < all->len; i++) {
        if (!pm_target_save(all->pdata[i], directory, error)) {
            return false;
        }
    }
    return true;
}

void pm_targets_clean_up(pm_targets *targets) {
    g_autoptr(GPtrArray) all = list(targets);
    for (guint i = 0; i < all->len; i++) {
        clean_up(targets, all->pdata[i]);
    }
}
