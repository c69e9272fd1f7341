// The processes that are being sampled. It describes those that ran before they were known, and
// keeps the mappings of those that the kernel does not report up to date.
#pragma once

#include "sampler/bpf_level.h"

G_BEGIN_DECLS

typedef struct {
    pid_t pid;
    uint64_t joined;
    uint64_t waits_from; // the time before which its waits do not count; or 0
    bool is_watched;     // the kernel reports the mappings of all its threads
    bool has_code;       // unlike a kernel thread
    bool was_swept;
    bool is_gone;
    // The rest is private.
    bool has_exited; // its main thread
    bool has_started_threads;
    int directory;
    uint64_t described;               // when its mappings were last read; or 0
    uint64_t code_size, code_checked; // VmLib then, and when that was last compared
    uint64_t cpu_time, sampled_since; // when it was last checked, and of the samples since
} pm_member;

// Its folder in /proc, which stays that of this process; or -1. It is opened by the first call.
int pm_member_directory(pm_member *member);

typedef struct pm_members pm_members;

// It borrows its arguments. `bpf` is null at the lower levels.
pm_members *pm_members_new(const pm_scope *scope, pm_watches *watches, pm_bpf_level *bpf,
                           pm_outbox *outbox);
void pm_members_free(pm_members *members);
// Its pm_member, by pid. Any other call may change it.
GHashTable *pm_members_table(const pm_members *members);

// Takes in a running process, unless it is known. Its records get `time`.
bool pm_members_add(pm_members *members, pid_t pid, uint64_t time, GError **error);
// Brings the members of a cgroup in line with `pids`, which were listed at `time`.
void pm_members_match(pm_members *members, const GArray *pids, uint64_t time);
// Puts out a record of the kernel's that is no sample, and what must go before and after it.
void pm_members_pass(pm_members *members, pm_kept_record *kept);
// The same for a sample, which the caller puts out afterwards. `cpu_time` is what it stands for.
void pm_members_prepare(pm_members *members, const pm_record *sample, uint64_t cpu_time);
// Reads the mappings of a process that is not watched again, if they have changed. With BPF it does
// nothing, since that is reported.
void pm_members_refresh(pm_members *members, pm_member *member, uint64_t time);
// Reads the mappings of every process again.
void pm_members_describe_all(pm_members *members, uint64_t time);

// With BPF, a watch is there for processes that end before /proc can be read. This takes it from
// those that have inherited one, have threads to be slowed by it, and joined before `joined`.
void pm_members_relieve(pm_members *members, uint64_t joined, uint64_t time);

// CPU time in nanoseconds, over the same spans of the same processes.
typedef struct {
    uint64_t used, sampled;
} pm_cpu_account;

// Forgets the processes that have ended, and adds the others' time since the last call to
// `account`.
void pm_members_check(pm_members *members, uint64_t time, pm_cpu_account *account);

G_END_DECLS
