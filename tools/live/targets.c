#include "live/targets.h"

#include "base/error.h"
#include "host/system.h"
#include "jvm/agent.h"
#include "jvm/jvm.h"
#include "live/target.h"

#include <fcntl.h>

// An ended process is kept this long, for records that come late.
#define AFTERLIFE PM_SECOND
// The kernel may lose the record of an exit, so every process is looked at this often.
#define SWEEP_INTERVAL (10 * PM_SECOND)

struct pm_targets {
    pm_files files;
    pm_targets_settings settings;
    pm_binaries *binaries;
    GHashTable *by_pid;   // the latest process with each PID
    GPtrArray *replaced;  // ended processes whose PID another has taken, oldest first
    GPtrArray *finishing; // pm_attachment, of processes that were dropped
    uint64_t passed;      // the time of the resolver's latest record
    uint64_t next_sweep;
    unsigned jvms_seen;
    bool requiring, attaching, saving;
    GError *save_failure;
};

static pm_target *find_latest(const pm_targets *targets, pid_t pid) {
    return g_hash_table_lookup(targets->by_pid, GINT_TO_POINTER(pid));
}

// The process that has the PID at the resolver's time.
static pm_target *find_passing(const pm_targets *targets, uint32_t pid) {
    for (guint i = 0; i < targets->replaced->len; i++) {
        pm_target *target = targets->replaced->pdata[i];
        if (target->process->pid == (pid_t)pid && targets->passed < target->ended) {
            return target;
        }
    }
    return find_latest(targets, (pid_t)pid);
}

static GPtrArray *list_all(const pm_targets *targets) {
    GPtrArray *all = g_ptr_array_sized_new(g_hash_table_size(targets->by_pid));
    g_ptr_array_extend(all, targets->replaced, NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, targets->by_pid);
    for (void *target = NULL; g_hash_table_iter_next(&each, NULL, &target);) {
        g_ptr_array_add(all, target);
    }
    return all;
}

static int fail_gone(const char *path, GError **error) {
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "%s: its process has ended", path);
    return -1;
}

static int open_path(pm_files *files, uint32_t pid, const char *path, GError **error) {
    const pm_target *target = find_passing((pm_targets *)files, pid);
    return pm_file_open(target != NULL ? target->process->root : AT_FDCWD, path, PM_OPEN_FOLLOW,
                        error);
}

// A binary is asked for under the first process that mapped it, which may be long gone.
static int open_mapped(pm_files *files, uint32_t pid, const char *path, uint64_t inode,
                       GError **error) {
    const pm_targets *targets = (pm_targets *)files;
    const pm_held_binary *held = pm_binaries_find(targets->binaries, path, inode);
    if (held != NULL) {
        return pm_file_share(held->fd, path, error);
    }
    const pm_target *target = find_passing(targets, pid);
    return target != NULL ? pm_target_open_mapped(target, path, inode, error)
                          : fail_gone(path, error);
}

static int open_jit(pm_files *files, uint32_t pid, const char *path, GError **error) {
    pm_target *target = find_passing((pm_targets *)files, pid);
    return target != NULL ? pm_target_open_jit(target, path, error) : fail_gone(path, error);
}

static bool has_next_journal(pm_files *files, uint32_t pid) {
    const pm_target *target = find_passing((pm_targets *)files, pid);
    return target != NULL && pm_target_has_next_journal(target);
}

static uint32_t inner_tid(pm_files *files, uint32_t pid, uint32_t tid) {
    pm_target *target = find_passing((pm_targets *)files, pid);
    return target != NULL ? (uint32_t)pm_target_inner_tid(target, (pid_t)tid) : 0;
}

pm_targets *pm_targets_new(const pm_targets_settings *settings) {
    pm_targets *targets = g_new(pm_targets, 1);
    *targets = (pm_targets){
        .files = {.open_path = open_path,
                  .open_mapped = open_mapped,
                  .open_jit = open_jit,
                  .has_next_journal = has_next_journal,
                  .inner_tid = inner_tid},
        .settings = *settings,
        .binaries = pm_binaries_new(),
        .by_pid = g_hash_table_new(NULL, NULL),
        .replaced = g_ptr_array_new(),
        .finishing = g_ptr_array_new(),
        .requiring = true,
        .attaching = true,
        .saving = settings->saved != NULL,
    };
    return targets;
}

pm_files *pm_targets_files(pm_targets *targets) {
    return &targets->files;
}

void pm_targets_choose(pm_targets *targets, pm_process *process) {
    pm_target *target = pm_target_new(process, NULL, pm_system_now());
    target->chosen = true;
    g_hash_table_insert(targets->by_pid, GINT_TO_POINTER(process->pid), target);
}

bool pm_targets_chosen_have_ended(const pm_targets *targets) {
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        const pm_target *target = all->pdata[i];
        if (target->chosen && target->ended == 0) {
            return false;
        }
    }
    return true;
}

// Null also when the PID has passed to a newer process.
static pm_process *open_as_of(pid_t pid, uint64_t time) {
    const double margin = 0.1;
    g_autoptr(pm_process) process = pm_process_open(pid, NULL);
    if (process == NULL || time == 0) {
        return g_steal_pointer(&process);
    }
    double elapsed = (double)(pm_system_now() - time) / 1e9;
    return pm_process_age(process) + margin >= elapsed ? g_steal_pointer(&process) : NULL;
}

static bool starts_process(const pm_record *record) {
    return record->kind == PM_RECORD_FORK && record->pid == record->tid;
}

// Whether the record is of a later process with the target's PID.
static bool is_of_successor(const pm_target *target, const pm_record *record) {
    if (!starts_process(record)) {
        return false;
    }
    if (!record->fork.synthesised) {
        return record->time > target->seen;
    }
    if (pm_process_is_running(target->process)) {
        return false;
    }
    g_autoptr(pm_process) successor = pm_process_open(target->process->pid, NULL);
    return successor != NULL;
}

static pm_target *add_target(pm_targets *targets, const pm_record *record) {
    pid_t pid = (pid_t)record->pid;
    const pm_target *parent =
        starts_process(record) ? find_latest(targets, (pid_t)record->fork.parent_pid) : NULL;
    uint64_t seen = pm_system_now();
    pm_process *process = open_as_of(pid, record->time);
    if (process == NULL) {
        process = pm_process_stand_in(pid, parent != NULL ? parent->process : NULL);
        seen = record->time;
    }
    pm_target *target = pm_target_new(process, parent, seen);
    g_hash_table_insert(targets->by_pid, GINT_TO_POINTER(pid), target);
    return target;
}

static pm_target *target_of(pm_targets *targets, const pm_record *record) {
    pm_target *known = find_latest(targets, (pid_t)record->pid);
    if (known != NULL && !is_of_successor(known, record)) {
        return known;
    }
    if (known != NULL) {
        pm_target_poll(known, true, targets->saving);
        known->ended = record->time != 0 ? record->time : pm_system_now();
        g_ptr_array_add(targets->replaced, known);
    }
    return add_target(targets, record);
}

static void attach(pm_targets *targets, pm_target *target) {
    targets->jvms_seen++;
    // The attachment's thread needs a view of the process that no other thread changes.
    g_autoptr(pm_process) process = pm_process_open(target->process->pid, NULL);
    if (targets->attaching && process != NULL && pm_process_is_running(target->process)) {
        target->attachment = pm_attachment_new(targets->settings.plan, g_steal_pointer(&process),
                                               targets->requiring && target->chosen);
    }
}

void pm_targets_note(pm_targets *targets, const pm_record *record) {
    bool of_kernel = record->pid == 0 || record->pid == UINT32_MAX ||
                     record->kind == PM_RECORD_KSYMBOL ||
                     (record->kind == PM_RECORD_MAPPING && record->mapping.kernel);
    if (of_kernel) {
        return;
    }
    if (record->kind == PM_RECORD_EXIT) {
        pm_target *target = find_latest(targets, (pid_t)record->pid);
        if (target != NULL && record->pid == record->tid) {
            target->exiting = true;
        }
        return;
    }
    pm_target *target = target_of(targets, record);
    if (record->kind == PM_RECORD_COMM && record->comm.exec) {
        pm_target_note_exec(target);
    } else if (record->kind == PM_RECORD_FORK) {
        pm_target_note_thread(target, (pid_t)record->tid);
    } else if (record->kind == PM_RECORD_MAPPING) {
        bool was_jvm = target->is_jvm;
        pm_target_note_mapping(target, targets->binaries, &record->mapping);
        if (target->is_jvm && !was_jvm) {
            attach(targets, target);
        }
    }
}

static void give_layout(pm_sampler *sampler, pm_target *target) {
    g_autoptr(GBytes) layout = sampler != NULL ? pm_target_take_layout(target) : NULL;
    if (layout != NULL) {
        pm_sampler_set_layout(sampler, target->process->pid, g_bytes_get_data(layout, NULL),
                              g_bytes_get_size(layout));
    }
}

void pm_targets_poll(pm_targets *targets) {
    uint64_t now = pm_system_now();
    bool sweep = now >= targets->next_sweep;
    if (sweep) {
        targets->next_sweep = now + SWEEP_INTERVAL;
    }
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        pm_target *target = all->pdata[i];
        bool exit_is_silent = target->is_jvm && targets->settings.sampler == NULL;
        pm_target_poll(target, sweep || target->chosen || target->exiting || exit_is_silent,
                       targets->saving);
        if (target->ended == 0) {
            give_layout(targets->settings.sampler, target);
        } else if (target->attachment != NULL) {
            pm_attachment_end(target->attachment);
        }
    }
    for (guint i = targets->finishing->len; i-- > 0;) {
        if (pm_attachment_has_finished(targets->finishing->pdata[i])) {
            pm_attachment_free(g_ptr_array_steal_index_fast(targets->finishing, i), NULL);
        }
    }
}

static GPtrArray *list_attached(const pm_targets *targets) {
    GPtrArray *all = list_all(targets);
    for (guint i = all->len; i-- > 0;) {
        if (((const pm_target *)all->pdata[i])->attachment == NULL) {
            g_ptr_array_remove_index_fast(all, i);
        }
    }
    return all;
}

bool pm_targets_are_attached(const pm_targets *targets, bool chosen_only) {
    g_autoptr(GPtrArray) jvms = list_attached(targets);
    for (guint i = 0; i < jvms->len; i++) {
        const pm_target *jvm = jvms->pdata[i];
        if ((jvm->chosen || !chosen_only) && !pm_attachment_has_settled(jvm->attachment)) {
            return false;
        }
    }
    return true;
}

bool pm_targets_check_attached(pm_targets *targets, GError **error) {
    targets->requiring = false;
    g_autoptr(GPtrArray) jvms = list_attached(targets);
    for (guint i = 0; i < jvms->len; i++) {
        if (!pm_attachment_check(((const pm_target *)jvms->pdata[i])->attachment, error)) {
            return false;
        }
    }
    return true;
}

unsigned pm_targets_jvms_seen(const pm_targets *targets) {
    return targets->jvms_seen;
}

uint64_t pm_targets_named_until(const pm_targets *targets, uint64_t now) {
    uint64_t time = UINT64_MAX;
    g_autoptr(GPtrArray) jvms = list_attached(targets);
    for (guint i = 0; i < jvms->len; i++) {
        const pm_target *jvm = jvms->pdata[i];
        uint64_t named = jvm->ended == 0 ? pm_attachment_named_until(jvm->attachment, now) : time;
        time = MIN(time, named);
    }
    return time;
}

void pm_targets_stop(pm_targets *targets) {
    targets->attaching = false;
    g_autoptr(GPtrArray) jvms = list_attached(targets);
    for (guint i = 0; i < jvms->len; i++) {
        pm_attachment_catch_up(((const pm_target *)jvms->pdata[i])->attachment);
    }
}

bool pm_targets_pass(pm_targets *targets, const pm_record *record, pm_record *labels) {
    targets->passed = MAX(targets->passed, record->time);
    pm_target *target = find_passing(targets, record->pid);
    if (target == NULL) {
        return false;
    }
    if (starts_process(record) || (record->kind == PM_RECORD_COMM && record->comm.exec)) {
        target->labels_given = false;
    } else if (record->kind == PM_RECORD_EXIT && !targets->saving) {
        pm_target_forget_thread(target, (pid_t)record->tid);
    }
    if (record->kind != PM_RECORD_SAMPLE || target->labels_given) {
        return false;
    }
    target->labels_given = true;
    *labels = (pm_record){.kind = PM_RECORD_LABELS,
                          .pid = record->pid,
                          .tid = record->tid,
                          .time = record->time,
                          .labels = target->labels};
    return true;
}

void pm_targets_forget_before(pm_targets *targets, uint64_t time) {
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        pm_target_forget_before(all->pdata[i], time);
    }
}

static void save(pm_targets *targets, pm_target *target) {
    if (targets->saving && targets->save_failure == NULL) {
        pm_target_save(target, targets->settings.saved, &targets->save_failure);
    }
}

// A JVM that is in the middle of exiting takes its agent along, so a failure to detach is none.
static void remove_inherited_agent(pm_process *process) {
    g_autoptr(pm_jvm) jvm = pm_jvm_inspect(process, NULL);
    if (jvm != NULL && !jvm->agent_from_start) {
        return;
    }
    pm_attach_result result = PM_ATTACH_OK;
    if (jvm == NULL || pm_agent_detach(process, &result, NULL) || !pm_process_refresh(process)) {
        pm_agent_remove_files(process);
    }
}

static void drop(pm_targets *targets, pm_target *target) {
    if (target->attachment != NULL) {
        pm_attachment_end(target->attachment);
        g_ptr_array_add(targets->finishing, target->attachment);
    }
    if (targets->settings.owns_agents) {
        remove_inherited_agent(target->process);
    }
    pm_target_free(target);
}

GArray *pm_targets_release(pm_targets *targets, uint64_t time) {
    targets->passed = MAX(targets->passed, time);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        pm_target *target = all->pdata[i];
        if (target->ended == 0 || target->ended + AFTERLIFE > time) {
            continue;
        }
        if (!g_ptr_array_remove(targets->replaced, target)) {
            g_hash_table_remove(targets->by_pid, GINT_TO_POINTER(target->process->pid));
            g_array_append_val(pids, target->process->pid);
        }
        save(targets, target);
        drop(targets, target);
    }
    return pids;
}

bool pm_targets_finish_saving(pm_targets *targets, GError **error) {
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        save(targets, all->pdata[i]);
    }
    targets->saving = false;
    if (targets->save_failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&targets->save_failure));
        return false;
    }
    return true;
}

bool pm_targets_free(pm_targets *targets, GError **error) {
    if (targets == NULL) {
        return true;
    }
    g_autoptr(GPtrArray) all = list_all(targets);
    for (guint i = 0; i < all->len; i++) {
        drop(targets, all->pdata[i]);
    }
    g_autoptr(GString) failures = g_string_new(NULL);
    for (guint i = 0; i < targets->finishing->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (!pm_attachment_free(targets->finishing->pdata[i], &failure)) {
            g_string_append_printf(failures, "%s%s", failures->len > 0 ? "\n" : "",
                                   failure->message);
        }
    }
    g_hash_table_unref(targets->by_pid);
    g_ptr_array_unref(targets->replaced);
    g_ptr_array_unref(targets->finishing);
    pm_binaries_free(targets->binaries);
    g_clear_error(&targets->save_failure);
    g_free(targets);
    return failures->len == 0 || pm_fail(error, "%s", failures->str);
}
