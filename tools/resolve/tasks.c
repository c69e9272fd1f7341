#include "resolve/tasks.h"

#include "base/mapped_path.h"
#include "perfmap/clock.h"

#include <string.h>

enum {
    // perf samples a thread for a moment after its exit record, so exited ones are kept a while.
    KEPT_EXITS = 1024,
    // So are a few processes, which hold far more, and all that have only just ended.
    KEPT_PROCESSES = 8,
    PROCESS_KEPT_FOR = 1000000000,
};

#define NO_INNER_TID UINT32_MAX

struct pm_tasks {
    pm_tasks_setup setup;
    GHashTable *processes; // by pid
    GHashTable *threads;   // by tid
    GQueue exits;          // tids, oldest first
    GQueue ended;          // processes, oldest first; also those whose pid another has taken
    GArray *spare_indices; // uint32_t
    uint32_t indices;
    uint64_t serials;
    pm_task *recent;
    bool live;
};

pm_tasks *pm_tasks_new(const pm_tasks_setup *setup) {
    pm_tasks *tasks = g_new(pm_tasks, 1);
    *tasks = (pm_tasks){.setup = *setup,
                        .processes = g_hash_table_new(NULL, NULL),
                        .threads = g_hash_table_new(NULL, NULL),
                        .spare_indices = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return tasks;
}

static void free_task(pm_tasks *tasks, pm_task *task) {
    task->process->running -= task->running ? 1 : 0;
    g_queue_unlink(&task->process->tasks, &task->link);
    g_hash_table_remove(tasks->threads, GUINT_TO_POINTER(task->tid));
    g_array_append_val(tasks->spare_indices, task->index);
    tasks->recent = NULL;
    g_free(task->comm);
    g_free(task);
}

static pm_recorded_process *find_process(const pm_tasks *tasks, uint32_t pid) {
    return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

static void free_process(pm_tasks *tasks, pm_recorded_process *process) {
    if (tasks->setup.forget != NULL) {
        tasks->setup.forget(tasks->setup.context, process);
    }
    while (process->tasks.length > 0) {
        free_task(tasks, g_queue_peek_head(&process->tasks));
    }
    if (find_process(tasks, process->pid) == process) {
        g_hash_table_remove(tasks->processes, GUINT_TO_POINTER(process->pid));
    }
    if (process->ended) {
        g_queue_remove(&tasks->ended, process);
    }
    char *const texts[] = {process->name, process->service,  process->container, process->pod,
                           process->unit, process->jvm_path, process->dump_path};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_free(texts[i]);
    }
    pm_address_space_clear(&process->space);
    pm_runtime_unref(process->runtime);
    g_free(process);
}

void pm_tasks_free(pm_tasks *tasks) {
    if (tasks == NULL) {
        return;
    }
    tasks->setup.forget = NULL;
    while (tasks->ended.length > 0) {
        free_process(tasks, g_queue_peek_head(&tasks->ended));
    }
    g_autoptr(GList) running = g_hash_table_get_values(tasks->processes);
    for (const GList *link = running; link != NULL; link = link->next) {
        free_process(tasks, link->data);
    }
    g_hash_table_unref(tasks->threads);
    g_hash_table_unref(tasks->processes);
    g_queue_clear(&tasks->exits);
    g_array_unref(tasks->spare_indices);
    g_free(tasks);
}

static void set_text(char **field, const char *text) {
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

static void end_process(pm_tasks *tasks, pm_recorded_process *process, uint64_t time) {
    if (!process->ended) {
        process->ended = true;
        process->ended_at = time;
        g_queue_push_tail(&tasks->ended, process);
    }
}

static void free_old_processes(pm_tasks *tasks, uint64_t now) {
    while (tasks->ended.length > KEPT_PROCESSES) {
        pm_recorded_process *oldest = g_queue_peek_head(&tasks->ended);
        if (now < oldest->ended_at + PROCESS_KEPT_FOR && tasks->ended.length <= KEPT_EXITS) {
            return;
        }
        free_process(tasks, oldest);
    }
}

static pm_recorded_process *start_process(pm_tasks *tasks, uint32_t pid, const char *name,
                                          uint64_t time) {
    pm_recorded_process *process = g_new0(pm_recorded_process, 1);
    process->pid = pid;
    process->name = g_strdup(name);
    process->runtime = pm_runtime_new(pid, tasks->setup.unwinder);
    process->runtime->grows = tasks->live;
    int64_t wall_offset = tasks->setup.recording->wall_offset;
    process->started = time != 0 && wall_offset != 0 ? (int64_t)(time + (uint64_t)wall_offset) : 0;
    pm_recorded_process *before = find_process(tasks, pid);
    if (before != NULL) {
        end_process(tasks, before, time);
    }
    g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    return process;
}

static pm_recorded_process *get_process(pm_tasks *tasks, uint32_t pid) {
    pm_recorded_process *process = find_process(tasks, pid);
    // perf announces no idle task.
    return process != NULL ? process
                           : start_process(tasks, pid, pid == 0 ? "swapper" : PM_NAME_UNKNOWN, 0);
}

static uint32_t take_index(pm_tasks *tasks) {
    GArray *spare = tasks->spare_indices;
    if (spare->len == 0) {
        return tasks->indices++;
    }
    uint32_t index = g_array_index(spare, uint32_t, spare->len - 1);
    g_array_set_size(spare, spare->len - 1);
    return index;
}

static pm_task *start_task(pm_tasks *tasks, pm_recorded_process *process, uint32_t tid,
                           const char *comm) {
    pm_task *task = g_new(pm_task, 1);
    *task = (pm_task){.tid = tid,
                      .process = process,
                      .comm = g_strdup(comm),
                      .serial = ++tasks->serials,
                      .link.data = task};
    pm_task *before = g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(tid));
    if (before != NULL) {
        free_task(tasks, before);
    }
    task->index = take_index(tasks);
    g_queue_push_tail_link(&process->tasks, &task->link);
    g_hash_table_insert(tasks->threads, GUINT_TO_POINTER(tid), task);
    return task;
}

// A thread that is known only by its samples may be one that has long exited.
static void announce(pm_task *task) {
    if (!task->running && !task->exited) {
        task->running = true;
        task->process->running++;
    }
}

pm_task *pm_tasks_get(pm_tasks *tasks, uint32_t pid, uint32_t tid) {
    pm_task *task = tasks->recent;
    if (task == NULL || task->tid != tid) {
        task = g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(tid));
    }
    if (task == NULL || task->process->pid != pid) {
        pm_recorded_process *process = get_process(tasks, pid);
        task = start_task(tasks, process, tid, process->name);
    }
    tasks->recent = task;
    return task;
}

static void notice_runtime(pm_recorded_process *process, const char *path, bool may_be_generated) {
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    if (pm_mapped_path_is_libjvm(path)) {
        set_text(&process->jvm_path, path);
        process->jit_due = true;
    } else if (may_be_generated) {
        process->jit_due |= !process->has_generated_code;
        process->has_generated_code = true;
    } else if (g_str_has_prefix(name, "jit-") && g_str_has_suffix(name, ".dump")) {
        set_text(&process->dump_path, path);
        process->jit_due = true;
    }
}

static pm_module *module_of(pm_tasks *tasks, uint32_t pid, const pm_mapping *mapping) {
    // Only a 32-bit process has its vDSO below 4 GiB, and perf records the 64-bit one's id for it.
    bool vdso32 = strcmp(mapping->path, "[vdso]") == 0 && mapping->start <= UINT32_MAX;
    pm_module_key key = {.path = vdso32 ? "[vdso32]" : mapping->path,
                         .build_id = vdso32 ? (pm_build_id){0} : mapping->build_id,
                         .major = mapping->major,
                         .minor = mapping->minor,
                         .inode = mapping->inode,
                         .inode_generation = mapping->inode_generation};
    return pm_modules_get(tasks->setup.modules, pid, &key);
}

static void apply_mapping(pm_tasks *tasks, const pm_record *record) {
    const pm_mapping *mapping = &record->mapping;
    pm_recorded_process *process = get_process(tasks, record->pid);
    pm_region region = {
        .start = mapping->start, .end = mapping->start + mapping->size, .offset = mapping->offset};
    if (mapping->executable) {
        bool anonymous = pm_mapped_path_is_anonymous(mapping->path);
        region.is_memfd = pm_mapped_path_is_memfd(mapping->path);
        region.module = anonymous ? NULL : module_of(tasks, record->pid, mapping);
        notice_runtime(process, mapping->path, anonymous || region.is_memfd);
    }
    if (pm_address_space_map(&process->space, region, mapping->executable)) {
        process->generation++;
    }
}

static void apply_exec(pm_tasks *tasks, const pm_record *record) {
    pm_recorded_process *process =
        start_process(tasks, record->pid, record->comm.name, record->time);
    process->has_own_name = true;
    announce(start_task(tasks, process, record->tid, record->comm.name));
}

static void apply_rename(pm_tasks *tasks, const pm_record *record) {
    const char *name = record->comm.name;
    pm_task *task = pm_tasks_get(tasks, record->pid, record->tid);
    pm_recorded_process *process = task->process;
    announce(task);
    uint32_t tag = 0;
    uint64_t time = 0;
    if (pm_clock_name_decode(name, &tag, &time)) {
        name = PM_CLOCK_THREAD;
        pm_tasks_open_runtime(tasks, process);
        if (pm_runtime_read_clock(process->runtime, tag, time, record->time)) {
            process->generation++;
        }
    }
    set_text(&task->comm, name);
    task->serial = ++tasks->serials;
    // With `perf record -t`, the main thread may never be announced.
    if (record->tid == record->pid || strcmp(process->name, PM_NAME_UNKNOWN) == 0) {
        set_text(&process->name, name);
        process->has_own_name = record->tid == record->pid;
        process->renames++;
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
    pm_recorded_process *from = parent->process;
    g_autofree char *comm = g_strdup(parent->comm);
    if (record->tid != record->pid) {
        announce(start_task(tasks, get_process(tasks, record->pid), record->tid, comm));
        return;
    }
    pm_recorded_process *process = start_process(tasks, record->pid, from->name, record->time);
    process->has_own_name = true;
    pm_address_space_copy(&process->space, &from->space);
    // Until it execs, a fork of a JVM has the JVM's frames on its stack.
    if (from->jvm_path != NULL) {
        pm_tasks_open_runtime(tasks, from);
        pm_runtime_unref(process->runtime);
        process->runtime = pm_runtime_ref(from->runtime);
    }
    process->jit_due = from->jvm_path == NULL && from->has_generated_code;
    process->has_generated_code = from->has_generated_code;
    announce(start_task(tasks, process, record->tid, comm));
}

static void free_oldest_exit(pm_tasks *tasks) {
    pm_task *task = g_hash_table_lookup(tasks->threads, g_queue_pop_head(&tasks->exits));
    if (task != NULL && task->exited) {
        free_task(tasks, task);
    }
}

static void apply_exit(pm_tasks *tasks, const pm_record *record) {
    pm_task *task = pm_tasks_get(tasks, record->pid, record->tid);
    pm_recorded_process *process = task->process;
    if (task->exited) {
        return;
    }
    process->running -= task->running ? 1 : 0;
    process->main_exited |= record->tid == record->pid;
    task->running = false;
    task->exited = true;
    if (process->main_exited && process->running == 0) {
        end_process(tasks, process, record->time);
    }
    g_queue_push_tail(&tasks->exits, GUINT_TO_POINTER(task->tid));
    if (tasks->exits.length > KEPT_EXITS) {
        free_oldest_exit(tasks);
    }
}

static void apply_labels(pm_tasks *tasks, const pm_record *record) {
    pm_recorded_process *process = get_process(tasks, record->pid);
    set_text(&process->service, record->labels.service);
    set_text(&process->container, record->labels.container);
    set_text(&process->pod, record->labels.pod);
    set_text(&process->unit, record->labels.unit);
    process->renames++;
}

void pm_tasks_apply(pm_tasks *tasks, const pm_record *record) {
    switch (record->kind) {
    case PM_RECORD_MAPPING:
        apply_mapping(tasks, record);
        break;
    case PM_RECORD_COMM:
        (record->comm.exec ? apply_exec : apply_rename)(tasks, record);
        break;
    case PM_RECORD_FORK:
        apply_fork(tasks, record);
        break;
    case PM_RECORD_EXIT:
        apply_exit(tasks, record);
        break;
    case PM_RECORD_LABELS:
        apply_labels(tasks, record);
        break;
    default:
        return;
    }
    free_old_processes(tasks, record->time);
}

// libjvm is loaded at a random address, which tells one JVM from any other.
static bool owns_journal(const void *context, const pm_jit_identity *identity) {
    const pm_recorded_process *process = context;
    const pm_region *region = pm_address_space_find(&process->space, identity->jvm_address);
    return region != NULL && region->module != NULL &&
           identity->jvm_address - region->start + region->offset == identity->jvm_offset;
}

void pm_tasks_open_runtime(pm_tasks *tasks, pm_recorded_process *process) {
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
                          .is_jvm = process->jvm_path != NULL,
                          .recorder = tasks->setup.recording->recorder};
    g_autoptr(GError) error = NULL;
    runtime->jit = pm_jit_files_open(tasks->setup.jit_files, &query, &error);
    set_text(&runtime->problem, error != NULL ? error->message : NULL);
    if (runtime->jit != NULL) {
        process->generation++;
    }
}

uint32_t pm_tasks_inner_tid(pm_tasks *tasks, pm_task *task) {
    const pm_recorded_process *process = task->process;
    const pm_jit_identity *journal = pm_runtime_journal(process->runtime);
    if (journal == NULL || process->runtime->pid != process->pid) {
        return 0;
    }
    if (task->inner_tid == 0) {
        pm_files *files = tasks->setup.files;
        uint32_t found = journal->pid == process->pid
                             ? task->tid
                             : files->inner_tid(files, process->pid, task->tid);
        task->inner_tid = found != 0 ? found : NO_INNER_TID;
    }
    return task->inner_tid != NO_INNER_TID ? task->inner_tid : 0;
}

const char *pm_tasks_thread_name(pm_tasks *tasks, pm_task *task, uint64_t time) {
    uint32_t tid = pm_tasks_inner_tid(tasks, task);
    const char *name = tid != 0 ? pm_jit_thread_name(task->process->runtime->jit, tid, time) : NULL;
    return name != NULL ? name : task->comm;
}

void pm_tasks_refresh(pm_tasks *tasks) {
    tasks->live = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tasks->processes);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_recorded_process *process = value;
        pm_runtime *runtime = process->runtime;
        if (!runtime->grows) {
            runtime->grows = true;
            process->generation++;
        }
        if (runtime->jit == NULL) {
            process->jit_due |= runtime->problem != NULL;
        } else if (pm_jit_files_refresh(tasks->setup.jit_files, runtime->pid, runtime->jit)) {
            pm_runtime_changed(runtime);
        }
    }
}

GHashTable *pm_tasks_list_modules(const pm_tasks *tasks) {
    GHashTable *modules = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, tasks->processes);
    for (void *process = NULL; g_hash_table_iter_next(&each, NULL, &process);) {
        pm_address_space_list_modules(&((pm_recorded_process *)process)->space, modules);
    }
    for (const GList *link = tasks->ended.head; link != NULL; link = link->next) {
        pm_address_space_list_modules(&((pm_recorded_process *)link->data)->space, modules);
    }
    return modules;
}

void pm_tasks_forget_process(pm_tasks *tasks, uint32_t pid) {
    pm_recorded_process *process = find_process(tasks, pid);
    if (process != NULL) {
        free_process(tasks, process);
    }
}

void pm_tasks_forget_before(pm_tasks *tasks, uint64_t time, bool monotonic) {
    // A thread that is known only by its samples is made again by its next.
    g_queue_clear(&tasks->exits);
    g_autoptr(GList) threads = g_hash_table_get_values(tasks->threads);
    for (const GList *link = threads; link != NULL; link = link->next) {
        if (!((pm_task *)link->data)->running) {
            free_task(tasks, link->data);
        }
    }
    for (pm_recorded_process *oldest = NULL;
         (oldest = g_queue_peek_head(&tasks->ended)) != NULL && oldest->ended_at < time;) {
        free_process(tasks, oldest);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, tasks->processes);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_runtime *runtime = ((pm_recorded_process *)value)->runtime;
        uint64_t own_time = pm_runtime_time(runtime, time, monotonic);
        if (own_time != PM_TIME_UNKNOWN) {
            pm_jit_forget(runtime->jit, own_time);
            pm_runtime_changed(runtime);
        }
    }
}
