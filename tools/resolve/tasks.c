#include "resolve/tasks.h"

#include "base/proc.h"
#include "perfmap/clock.h"
#include "profile/profile.h"

#include <string.h>
#include <unistd.h>

enum {
    // perf samples a thread for a moment after its exit record, so exited ones are kept a while.
    KEPT_EXITS = 1024,
    STATUS_SIZE = 4096,
};

struct pm_tasks {
    const pm_recording *recording;
    pm_modules *modules;
    pm_files *files;
    pm_jit_files *jit_files;
    GHashTable *processes; // by pid
    GHashTable *threads;   // by tid
    GQueue exits;          // tids, oldest first
    pm_task *recent;
    uint64_t generations;
};

static void clear_process(void *data) {
    pm_process *process = data;
    g_free(process->name);
    g_free(process->dump_path);
    pm_address_space_clear(&process->space);
    pm_runtime_unref(process->runtime);
    pm_table_clear(&process->calls);
    pm_table_clear(&process->leaves);
}

static void unref_process(void *process) {
    g_rc_box_release_full(process, clear_process);
}

static void free_task(void *data) {
    pm_task *task = data;
    task->process->threads -= task->exited ? 0 : 1;
    unref_process(task->process);
    g_free(task->comm);
    g_free(task);
}

pm_tasks *pm_tasks_new(const pm_recording *recording, pm_modules *modules, pm_files *files,
                       pm_jit_files *jit_files) {
    pm_tasks *tasks = g_new(pm_tasks, 1);
    *tasks = (pm_tasks){.recording = recording,
                        .modules = modules,
                        .files = files,
                        .jit_files = jit_files,
                        .processes = g_hash_table_new_full(NULL, NULL, NULL, unref_process),
                        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_task)};
    return tasks;
}

void pm_tasks_free(pm_tasks *tasks) {
    if (tasks != NULL) {
        g_hash_table_unref(tasks->threads);
        g_hash_table_unref(tasks->processes);
        g_queue_clear(&tasks->exits);
        g_free(tasks);
    }
}

static void set_text(char **field, const char *text) {
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

static pm_process *start_process(pm_tasks *tasks, uint32_t pid, const char *name, uint64_t time) {
    pm_process *process = g_rc_box_new0(pm_process);
    process->pid = pid;
    process->generation = ++tasks->generations;
    process->name = g_strdup(name);
    process->runtime = pm_runtime_new(pid);
    int64_t wall_offset = tasks->recording->wall_offset;
    process->started = time != 0 && wall_offset != 0 ? (int64_t)(time + (uint64_t)wall_offset) : 0;
    g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    tasks->recent = NULL;
    return process;
}

static pm_process *get_process(pm_tasks *tasks, uint32_t pid) {
    pm_process *process = g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
    // perf announces no idle task.
    return process != NULL ? process
                           : start_process(tasks, pid, pid == 0 ? "swapper" : PM_NAME_UNKNOWN, 0);
}

static pm_task *start_task(pm_tasks *tasks, pm_process *process, uint32_t tid, const char *comm) {
    pm_task *task = g_new(pm_task, 1);
    *task = (pm_task){.tid = tid, .process = g_rc_box_acquire(process), .comm = g_strdup(comm)};
    process->threads++;
    g_hash_table_insert(tasks->threads, GUINT_TO_POINTER(tid), task);
    tasks->recent = NULL;
    return task;
}

pm_task *pm_tasks_get(pm_tasks *tasks, uint32_t pid, uint32_t tid) {
    pm_task *task = tasks->recent;
    if (task == NULL || task->tid != tid) {
        task = g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(tid));
    }
    if (task == NULL || task->process->pid != pid) {
        pm_process *process = get_process(tasks, pid);
        task = start_task(tasks, process, tid, process->name);
    }
    tasks->recent = task;
    return task;
}

static void outdate(pm_tasks *tasks, pm_process *process) {
    pm_table_clear(&process->calls);
    pm_table_clear(&process->leaves);
    process->generation = ++tasks->generations;
}

// As the kernel and perf name memory without a file (Linux tools/perf/util/map.h).
static bool is_anonymous(const char *path) {
    static const char *const prefixes[] = {"//anon",  "/anon_hugepage", "/dev/zero",
                                           "/memfd:", "/SYSV",          "[heap]",
                                           "[stack",  "[anon",          "/tmp/perf-"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]) &&
            (i + 1 < G_N_ELEMENTS(prefixes) || g_str_has_suffix(path, ".map"))) {
            return true;
        }
    }
    return path[0] == '\0';
}

static void notice_runtime(pm_process *process, const char *path, bool anonymous) {
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    if (anonymous) {
        process->jit_due |= !process->has_generated_code;
        process->has_generated_code = true;
    } else if (g_str_has_prefix(name, "libjvm.so")) {
        process->jit_due = process->is_jvm = true;
    } else if (g_str_has_prefix(name, "jit-") && g_str_has_suffix(name, ".dump")) {
        set_text(&process->dump_path, path);
        process->jit_due = true;
    }
}

static void apply_mapping(pm_tasks *tasks, const pm_record *record) {
    const pm_mapping *mapping = &record->mapping;
    pm_process *process = get_process(tasks, record->pid);
    pm_region region = {mapping->start, mapping->start + mapping->size, mapping->offset, NULL};
    if (mapping->executable) {
        bool anonymous = is_anonymous(mapping->path);
        notice_runtime(process, mapping->path, anonymous);
        // Only a 32-bit process has its vDSO below 4 GiB, and perf records the 64-bit one's id for
        // it.
        bool vdso32 = strcmp(mapping->path, "[vdso]") == 0 && mapping->start <= UINT32_MAX;
        pm_module_key key = {.path = vdso32 ? "[vdso32]" : mapping->path,
                             .build_id = vdso32 ? (pm_build_id){0} : mapping->build_id,
                             .major = mapping->major,
                             .minor = mapping->minor,
                             .inode = mapping->inode,
                             .inode_generation = mapping->inode_generation};
        region.module = anonymous ? NULL : pm_modules_get(tasks->modules, record->pid, &key);
    }
    if (pm_address_space_map(&process->space, region, mapping->executable)) {
        outdate(tasks, process);
    }
}

static void apply_comm(pm_tasks *tasks, const pm_record *record) {
    const char *name = record->comm.name;
    if (record->comm.exec) {
        start_task(tasks, start_process(tasks, record->pid, name, record->time), record->tid, name);
        return;
    }
    pm_task *task = pm_tasks_get(tasks, record->pid, record->tid);
    pm_process *process = task->process;
    uint32_t tag = 0;
    uint64_t time = 0;
    if (pm_clock_name_decode(name, &tag, &time)) {
        name = PM_CLOCK_THREAD;
        pm_tasks_open_runtime(tasks, process);
        if (pm_runtime_read_clock(process->runtime, tag, time, record->time)) {
            outdate(tasks, process);
        }
    }
    set_text(&task->comm, name);
    task->owner = 0;
    // With `perf record -t`, the main thread may never be announced.
    if (record->tid == record->pid || strcmp(process->name, PM_NAME_UNKNOWN) == 0) {
        set_text(&process->name, name);
    }
}

static void apply_fork(pm_tasks *tasks, const pm_record *record) {
    // perf describes a process that already ran by a fork beside its name and mappings.
    if (record->fork.synthesised || (record->time == 0 && record->pid == record->tid)) {
        return;
    }
    if (record->pid == record->fork.parent_pid && record->tid == record->pid) {
        return;
    }
    const pm_task *parent = pm_tasks_get(tasks, record->fork.parent_pid, record->fork.parent_tid);
    pm_process *from = parent->process;
    g_autofree char *comm = g_strdup(parent->comm);
    if (record->tid != record->pid) {
        start_task(tasks, get_process(tasks, record->pid), record->tid, comm);
        return;
    }
    pm_process *process = start_process(tasks, record->pid, from->name, record->time);
    pm_address_space_copy(&process->space, &from->space);
    // Until it execs, a fork of a JVM has the JVM's frames on its stack.
    if (from->is_jvm) {
        pm_tasks_open_runtime(tasks, from);
        pm_runtime_unref(process->runtime);
        process->runtime = pm_runtime_ref(from->runtime);
    }
    process->jit_due = !from->is_jvm && from->has_generated_code;
    process->has_generated_code = from->has_generated_code;
    start_task(tasks, process, record->tid, comm);
}

static void drop_oldest_exit(pm_tasks *tasks) {
    void *tid = g_queue_pop_head(&tasks->exits);
    const pm_task *task = g_hash_table_lookup(tasks->threads, tid);
    if (task == NULL || !task->exited) {
        return;
    }
    void *pid = GUINT_TO_POINTER(task->process->pid);
    // A process ends with its main thread's exit record and no thread known to run.
    if (tid == pid && task->process->threads == 0 &&
        g_hash_table_lookup(tasks->processes, pid) == task->process) {
        g_hash_table_remove(tasks->processes, pid);
    }
    g_hash_table_remove(tasks->threads, tid);
    tasks->recent = NULL;
}

static void apply_exit(pm_tasks *tasks, const pm_record *record) {
    pm_task *task = pm_tasks_get(tasks, record->pid, record->tid);
    if (!task->exited) {
        task->exited = true;
        task->process->threads--;
        g_queue_push_tail(&tasks->exits, GUINT_TO_POINTER(task->tid));
    }
    if (tasks->exits.length > KEPT_EXITS) {
        drop_oldest_exit(tasks);
    }
}

void pm_tasks_apply(pm_tasks *tasks, const pm_record *record) {
    switch (record->kind) {
    case PM_RECORD_MAPPING:
        apply_mapping(tasks, record);
        break;
    case PM_RECORD_COMM:
        apply_comm(tasks, record);
        break;
    case PM_RECORD_FORK:
        apply_fork(tasks, record);
        break;
    case PM_RECORD_EXIT:
        apply_exit(tasks, record);
        break;
    default:
        break;
    }
}

// libjvm is loaded at a random address, which tells one JVM from any other.
static bool owns_journal(const void *context, const pm_jit_identity *identity) {
    const pm_process *process = context;
    const pm_region *region = pm_address_space_find(&process->space, identity->jvm_address);
    return region != NULL && region->module != NULL &&
           identity->jvm_address - region->start + region->offset == identity->jvm_offset;
}

void pm_tasks_open_runtime(pm_tasks *tasks, pm_process *process) {
    pm_runtime *runtime = process->runtime;
    bool due = process->jit_due && runtime->jit == NULL;
    process->jit_due = false;
    if (!due) {
        return;
    }
    pm_jit_query query = {.pid = runtime->pid,
                          .dump_path = process->dump_path,
                          .started = process->started,
                          .owns = owns_journal,
                          .context = process,
                          .conclusive = process->is_jvm};
    g_autoptr(GError) error = NULL;
    runtime->jit = pm_jit_files_open(tasks->jit_files, &query, &error);
    set_text(&runtime->problem, error != NULL ? error->message : NULL);
    if (runtime->jit != NULL) {
        outdate(tasks, process);
    }
}

// UINT32_MAX when the thread's own id cannot be found.
static uint32_t find_inner_tid(pm_tasks *tasks, const pm_task *task, uint32_t inner_pid) {
    uint32_t pid = task->process->pid;
    if (inner_pid == pid) {
        return task->tid;
    }
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/status", pid, task->tid);
    int fd = tasks->files->open(tasks->files, pid, path, PM_OPEN_FOLLOW, NULL);
    if (fd < 0) {
        return UINT32_MAX;
    }
    char status[STATUS_SIZE] = {0};
    ssize_t size = pread(fd, status, sizeof status - 1, 0);
    close(fd);
    uint64_t tid = 0;
    return size > 0 && pm_proc_status_field(status, "NSpid", -1, 10, &tid) ? (uint32_t)tid
                                                                           : UINT32_MAX;
}

const char *pm_tasks_thread_name(pm_tasks *tasks, pm_task *task, uint64_t time) {
    const pm_runtime *runtime = task->process->runtime;
    const pm_jit_identity *journal = pm_runtime_journal(runtime);
    if (journal == NULL || runtime->pid != task->process->pid) {
        return task->comm;
    }
    if (task->inner_tid == 0) {
        task->inner_tid = find_inner_tid(tasks, task, journal->pid);
    }
    const char *name = pm_jit_thread_name(runtime->jit, task->inner_tid, time);
    return name != NULL ? name : task->comm;
}

bool pm_tasks_refresh(pm_tasks *tasks) {
    bool changed = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tasks->processes);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_process *process = value;
        pm_runtime *runtime = process->runtime;
        if (runtime->jit == NULL) {
            process->jit_due |= runtime->problem != NULL;
        } else if (pm_jit_files_refresh(tasks->jit_files, runtime->pid, runtime->jit)) {
            process->generation = ++tasks->generations;
            changed = true;
        }
    }
    return changed;
}

void pm_tasks_forget(pm_tasks *tasks, uint64_t time, bool monotonic) {
    while (tasks->exits.length > 0) {
        drop_oldest_exit(tasks);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, tasks->threads);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_task *task = value;
        task->owner = 0;
        outdate(tasks, task->process);
    }
    g_hash_table_iter_init(&each, tasks->processes);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_process *process = value;
        outdate(tasks, process);
        uint64_t own_time = pm_runtime_time(process->runtime, time, monotonic);
        if (own_time != PM_TIME_UNKNOWN) {
            pm_jit_forget(process->runtime->jit, own_time);
        }
    }
}
