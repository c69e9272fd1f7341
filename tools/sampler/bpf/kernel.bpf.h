// The few kernel types that the programs use. libbpf finds their real layout when it loads them.
#pragma once

#include "sampler/bpf/messages.h"

#include <linux/bpf.h>
#include <stdbool.h>

// These two need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
    TASK_RUNNING = 0,
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000,
    MAX_PID_NS_LEVEL = 32,
};

// Unlike the others, this layout is fixed: it is struct bpf_perf_event_data.
typedef struct {
    __u64 registers[PM_BPF_REGISTERS];
    __u64 sample_period;
} overflow_context;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
    unsigned long exec_vm; // the pages of code that cannot be written
};

struct thread_info {
    __u32 cpu;
};

struct thread_struct {
#ifdef PM_BPF_FOR_x86_64
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct sched_info {
    unsigned long long run_delay, last_arrival, last_queued;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state, flags;
    int on_cpu;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    unsigned in_execve : 1;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw, nivcsw;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

static __always_inline __u64 thread_pointer(const struct task_struct *task) {
#ifdef PM_BPF_FOR_x86_64
    return task->thread.fsbase;
#else
    return task->thread.uw.tp_value;
#endif
}

// Has the verifier forget what it knows of a variable's value. That of Linux 6.1 would otherwise go
// through all later code once for each way in which the value can have come about.
#define FORGET(variable) bpf_probe_read_kernel(&(variable), sizeof(variable), &(variable))

// The memory of a task. `remote` is a constant, since only a sweep may read another's.
typedef struct {
    struct task_struct *task;
    bool remote;
} user_memory;

static __always_inline bool read_user(user_memory memory, void *to, __u64 size, __u64 address) {
    const void *from = (const void *)address;
    return (memory.remote ? bpf_copy_from_user_task(to, size, from, memory.task, 0)
                          : bpf_probe_read_user(to, size, from)) == 0;
}
