#include "sampler/members.h"

#include "base/proc.h"
#include "host/maps.h"
#include "host/process.h"
#include "host/snapshot.h"
#include "host/system.h"

#include <fcntl.h>
#include <unistd.h>

struct pm_members {
    pm_scope_kind scope;
    pm_watches *watches;
    pm_bpf_level *bpf;
    pm_outbox *outbox;
    GHashTable *table;
};

int pm_member_directory(pm_member *member) {
    if (member->directory < 0) {
        g_autofree char *path = g_strdup_printf("/proc/%d", member->pid);
        member->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return member->directory;
}

static void free_member(void *data) {
    pm_member *member = data;
    if (member->directory >= 0) {
        close(member->directory);
    }
    g_free(member);
}

pm_members *pm_members_new(const pm_scope *scope, pm_watches *watches, pm_bpf_level *bpf,
                           pm_outbox *outbox) {
    pm_members *members = g_new(pm_members, 1);
    *members = (pm_members){scope->kind, watches, bpf, outbox,
                            g_hash_table_new_full(NULL, NULL, NULL, free_member)};
    return members;
}

void pm_members_free(pm_members *members) {
    if (members != NULL) {
        g_hash_table_unref(members->table);
        g_free(members);
    }
}

GHashTable *pm_members_table(const pm_members *members) {
    return members->table;
}

static pm_member *find(const pm_members *members, uint32_t pid) {
    return g_hash_table_lookup(members->table, GUINT_TO_POINTER(pid));
}

// Only BPF reports a process whose mappings no event watches.
static pm_member *insert(pm_members *members, pid_t pid, uint64_t time) {
    pm_member *member = g_new(pm_member, 1);
    *member =
        (pm_member){.pid = pid,
                    .joined = time,
                    .is_watched = members->scope != PM_SCOPE_PROCESSES || members->bpf == NULL,
                    .directory = -1};
    g_hash_table_insert(members->table, GINT_TO_POINTER(pid), member);
    return member;
}

// False when the process has gone.
static bool read_cpu_time(const pm_member *member, uint64_t *time) {
    clockid_t clock = 0;
    struct timespec used;
    bool is_another = member->directory >= 0 && faccessat(member->directory, "stat", F_OK, 0) != 0;
    if (is_another || clock_getcpuclockid(member->pid, &clock) != 0 ||
        clock_gettime(clock, &used) != 0) {
        return false;
    }
    *time = (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
    return true;
}

// VmLib is the size of all executable mappings but the program's own.
static uint64_t read_code_size(pm_member *member) {
    pm_process process = {.pid = member->pid, .directory = pm_member_directory(member)};
    g_autofree char *status = pm_process_read(&process, "status", NULL);
    const char *field = status != NULL ? strstr(status, "\nVmLib:") : NULL;
    return field != NULL ? g_ascii_strtoull(field + strlen("\nVmLib:"), NULL, 10) : 0;
}

static void put_description(const pm_record *record, void *context) {
    pm_members *members = context;
    find(members, record->pid)->has_code |= record->kind == PM_RECORD_MAPPING;
    pm_outbox_put_copy(members->outbox, record);
}

static bool is_polled(const pm_members *members, const pm_member *member) {
    return !member->is_watched && members->bpf == NULL;
}

static void note_description(const pm_members *members, pm_member *member) {
    member->described = pm_system_now();
    member->code_size = is_polled(members, member) ? read_code_size(member) : 0;
}

static void describe_mappings(pm_members *members, pm_member *member, uint64_t time) {
    note_description(members, member);
    g_autoptr(GArray) mappings = pm_maps_read(pm_member_directory(member));
    uint32_t pid = (uint32_t)member->pid;
    pm_record record = {.kind = PM_RECORD_MAPPING, .pid = pid, .tid = pid, .time = time};
    for (guint i = 0; i < mappings->len; i++) {
        record.mapping = g_array_index(mappings, pm_mapping, i);
        if (record.mapping.executable) {
            put_description(&record, members);
        }
    }
}

// The kernel is asked first, so that no change falls between its reports and the description.
static bool watch(pm_members *members, pm_member *member, GError **error) {
    if (members->scope != PM_SCOPE_PROCESSES) {
        return true;
    }
    if (members->bpf != NULL) {
        pm_bpf_level_add_process(members->bpf, member->pid);
    }
    return pm_watches_add_process(members->watches, member->pid, &member->is_watched, error);
}

static void describe(pm_members *members, pm_member *member, uint64_t time) {
    note_description(members, member);
    pm_snapshot_take(member->pid, time, put_description, members);
    read_cpu_time(member, &member->cpu_time);
}

// Whoever keeps something for the process waits for its exit record.
static void take_leave(pm_members *members, const pm_member *member, uint64_t time) {
    if (members->bpf != NULL) {
        pm_bpf_level_remove_process(members->bpf, member->pid);
    }
    if (!member->has_exited) {
        uint32_t pid = (uint32_t)member->pid;
        pm_record exit = {.kind = PM_RECORD_EXIT, .pid = pid, .tid = pid, .time = time};
        pm_outbox_put_copy(members->outbox, &exit);
    }
}

bool pm_members_add(pm_members *members, pid_t pid, uint64_t time, GError **error) {
    if (find(members, (uint32_t)pid) != NULL) {
        return true;
    }
    pm_member *member = insert(members, pid, time);
    member->waits_from = time;
    if (!watch(members, member, error)) {
        member->has_exited = true; // nothing of it was announced
        take_leave(members, member, time);
        g_hash_table_remove(members->table, GINT_TO_POINTER(pid));
        return false;
    }
    describe(members, member, time);
    return true;
}

void pm_members_match(pm_members *members, const GArray *pids, uint64_t time) {
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++) {
        g_hash_table_add(listed, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
        pm_members_add(members, g_array_index(pids, pid_t, i), time, NULL);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, members->table);
    for (void *pid = NULL, *member = NULL; g_hash_table_iter_next(&each, &pid, &member);) {
        if (((pm_member *)member)->joined < time && !g_hash_table_contains(listed, pid)) {
            take_leave(members, member, time);
            g_hash_table_iter_remove(&each);
        }
    }
}

// One that is not known has been moved into the cgroup, or the record of its fork was lost.
static pm_member *find_or_describe(pm_members *members, uint32_t pid, uint64_t time) {
    pm_member *member = find(members, pid);
    if (member == NULL) {
        member = insert(members, (pid_t)pid, time);
        describe(members, member, time);
    }
    return member;
}

static void pass_fork(pm_members *members, pm_kept_record *kept) {
    const pm_record *record = kept->record;
    pm_member *parent = find_or_describe(members, record->fork.parent_pid, record->time);
    pm_outbox_put(members->outbox, kept);
    pm_member *child = insert(members, (pid_t)record->pid, record->time);
    child->has_code = parent->has_code;
    child->was_swept = true;
    // The parent's watch may be younger than the fork.
    child->is_watched |= parent->is_watched && record->time > parent->described;
    if (!child->is_watched) {
        watch(members, child, NULL);
        child->described = pm_system_now();
    }
}

static void pass_exec(pm_members *members, pm_kept_record *kept) {
    const pm_record *record = kept->record;
    pm_member *member = find(members, record->pid);
    member = member != NULL ? member : insert(members, (pid_t)record->pid, record->time);
    member->has_code = true;
    member->has_exited = false;
    member->has_started_threads = false;
    pm_outbox_put(members->outbox, kept);
    // The record voids the mappings, and the kernel may not have been reporting the new ones yet.
    if (!member->is_watched || record->time < member->described) {
        describe_mappings(members, member, record->time);
    }
}

static void pass_other(pm_members *members, pm_kept_record *kept) {
    const pm_record *record = kept->record;
    pm_member *member = find_or_describe(members, record->pid, record->time);
    member->has_started_threads |= record->kind == PM_RECORD_FORK;
    bool is_remapping = record->kind == PM_RECORD_MAPPING && record->mapping.path == NULL;
    bool is_watched_from_birth = member->is_watched && member->described == 0;
    if (!is_remapping) {
        pm_outbox_put(members->outbox, kept);
    } else if (!is_watched_from_birth) {
        describe_mappings(members, member, record->time);
    }
}

void pm_members_pass(pm_members *members, pm_kept_record *kept) {
    const pm_record *record = kept->record;
    if (record->kind == PM_RECORD_FORK && record->pid != record->fork.parent_pid) {
        pass_fork(members, kept);
    } else if (record->kind == PM_RECORD_COMM && record->comm.exec) {
        pass_exec(members, kept);
    } else if (record->kind == PM_RECORD_EXIT) {
        pm_member *member = find(members, record->pid);
        if (member != NULL) {
            member->has_exited |= record->tid == record->pid;
            pm_outbox_put(members->outbox, kept);
        }
    } else if (record->kind == PM_RECORD_KSYMBOL) {
        pm_outbox_put(members->outbox, kept);
    } else {
        pass_other(members, kept);
    }
}

void pm_members_refresh(pm_members *members, pm_member *member, uint64_t time) {
    if (!is_polled(members, member) || time < member->code_checked) {
        return;
    }
    member->code_checked = pm_system_now();
    if (read_code_size(member) != member->code_size) {
        describe_mappings(members, member, time);
    }
}

void pm_members_prepare(pm_members *members, const pm_record *sample, uint64_t cpu_time) {
    pm_member *member = find_or_describe(members, sample->pid, sample->time);
    pm_members_refresh(members, member, sample->time);
    member->sampled_since += cpu_time;
}

void pm_members_describe_all(pm_members *members, uint64_t time) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, members->table);
    for (void *member = NULL; g_hash_table_iter_next(&each, NULL, &member);) {
        if (!((pm_member *)member)->has_exited) {
            describe_mappings(members, member, time);
        }
    }
}

// Inherited events can only be closed all together, so the other processes get new ones.
void pm_members_relieve(pm_members *members, uint64_t joined, uint64_t time) {
    if (members->bpf == NULL || members->scope != PM_SCOPE_PROCESSES) {
        return;
    }
    g_autoptr(GList) all = g_hash_table_get_values(members->table);
    bool is_due = false;
    for (const GList *each = all; each != NULL; each = each->next) {
        const pm_member *member = each->data;
        is_due |= member->is_watched && member->has_started_threads && !member->has_exited &&
                  member->joined < joined;
    }
    if (!is_due) {
        return;
    }
    uint32_t mark = pm_watches_mark(members->watches);
    for (const GList *each = all; each != NULL; each = each->next) {
        pm_member *member = each->data;
        member->is_watched = false;
        member->has_started_threads = false;
        if (!member->has_exited) {
            watch(members, member, NULL);
        }
    }
    pm_watches_close_up_to(members->watches, mark);
    pm_members_describe_all(members, time);
}

void pm_members_check(pm_members *members, uint64_t time, pm_cpu_account *account) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, members->table);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_member *member = value;
        uint64_t cpu_time = 0;
        if (member->is_gone) {
            take_leave(members, member, time);
            g_hash_table_iter_remove(&each);
        } else if (read_cpu_time(member, &cpu_time)) {
            account->used += cpu_time - MIN(member->cpu_time, cpu_time);
            account->sampled += member->sampled_since;
            member->cpu_time = cpu_time;
            member->sampled_since = 0;
        } else {
            member->is_gone = true; // its last records may still be in a ring
        }
    }
}
