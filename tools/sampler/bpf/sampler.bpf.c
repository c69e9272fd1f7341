// The kernel's half of the BPF level. It drops every process outside the scope, and otherwise only
// copies bytes into one ring: stacks are walked in the tool.
//
// Linux offers the helpers that read memory only to programs whose licence is compatible with the
// GPL. So the files of this folder may also be used under the MIT licence or the GPL, version 2.
#include "sampler/bpf/capture.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile pm_bpf_settings settings;

__u32 sampling;
__u32 swept_pid;
__u64 sweep_number;
__u64 lost;

typedef struct {
    __u64 hits;
    __u64 window_start, period; // for PM_BPF_BY_FREQUENCY
} hit_count;

typedef struct {
    __u64 switches, sweep_number;
    __u64 had_layout; // a wait is copied again when one comes
} last_visit;

// The tool sets the sizes that are missing here.
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, __u32);
    __type(value, __u64); // its exec_vm when the tool was last told, or 0
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, 4);
} cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, pm_virtual_layout);
} layouts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __type(key, __u32);
    __type(value, hit_count);
} hit_counts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, last_visit);
} visits SEC(".maps");

static __always_inline const struct upid *number_at(const struct pid *pid, __u32 level) {
    return (void *)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
}

// The number that the tool's PID namespace has for a struct pid, or 0. It is global so that the
// verifier goes through it only once.
__noinline __u32 visible_number(__u64 address) {
    const struct pid *pid = (const struct pid *)address;
    __u32 levels = BPF_CORE_READ(pid, level);
    for (__u32 level = 0; level <= MAX_PID_NS_LEVEL && level <= levels; level++) {
        const struct upid *number = number_at(pid, level);
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) {
            return BPF_CORE_READ(number, nr);
        }
    }
    return 0;
}

static __always_inline __u32 pid_of(struct task_struct *task) {
    return settings.pid_namespace == 0
               ? (__u32)task->tgid
               : visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u32 tid_of(struct task_struct *task) {
    return settings.pid_namespace == 0 ? (__u32)task->pid
                                       : visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 inner_tid_of(struct task_struct *task) {
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *number = number_at(pid, BPF_CORE_READ(pid, level));
    return BPF_CORE_READ(number, nr);
}

static __always_inline bool is_listed(__u32 pid) {
    return bpf_map_lookup_elem(&processes, &pid) != NULL;
}

// `pid` is that of the current process.
static __always_inline bool is_in_scope(__u32 pid) {
    if (settings.scope == PM_BPF_PROCESSES) {
        return is_listed(pid);
    }
    return pid != 0 &&
           (settings.scope == PM_BPF_HOST || bpf_current_task_under_cgroup(&cgroup, 0) == 1);
}

static __always_inline pm_bpf_header header_of(struct task_struct *task, __u32 pid, __u32 kind) {
    return (pm_bpf_header){
        .time = bpf_ktime_get_ns(), .pid = pid, .tid = tid_of(task), .kind = kind};
}

// A wake-up costs more than a sample, so the tool is left to come by itself while there is room.
static __always_inline __u64 wake_flag(void) {
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wake_size ? BPF_RB_FORCE_WAKEUP
                                                                             : BPF_RB_NO_WAKEUP;
}

static __always_inline bool send(void *message, __u64 size, __u64 flags) {
    if (bpf_ringbuf_output(&ring, message, size, flags) != 0) {
        __sync_fetch_and_add(&lost, 1);
        return false;
    }
    return true;
}

static __always_inline void give_up(message_writer *writer) {
    bpf_ringbuf_discard_dynptr(&writer->space, wake_flag());
    __sync_fetch_and_add(&lost, 1);
}

// BPF cannot see mappings, so the tool reads them from /proc, while the process still has them.
static __always_inline void report_remapping(struct task_struct *task, __u32 pid) {
    __u64 *told = settings.scope == PM_BPF_PROCESSES ? bpf_map_lookup_elem(&processes, &pid) : NULL;
    __u64 code_pages = task->mm->exec_vm;
    if (told != NULL && code_pages != 0 && *told != code_pages) {
        pm_bpf_header header = header_of(task, pid, PM_BPF_REMAP);
        *told = send(&header, sizeof header, BPF_RB_FORCE_WAKEUP) ? code_pages : 0;
    }
}

// Takes a hit with a chance of one in a period, which is then its weight. The period depends only
// on earlier hits, so the sum of the weights has no bias.
static __always_inline __u64 weigh_by_frequency(hit_count *count, __u32 frequency) {
    __u64 window = 1000000000 / frequency;
    __u64 now = bpf_ktime_get_ns();
    if (now - count->window_start >= window) {
        count->period = count->hits * window / (now - count->window_start);
        count->window_start = now;
        count->hits = 0;
    }
    __u64 in_burst = count->hits++ / 2 + 1;
    __u64 period = count->period > in_burst ? count->period : in_burst;
    return bpf_get_prandom_u32() % period == 0 ? period : 0;
}

// The weight of a hit, or 0 if it is no sample.
__noinline __u64 weigh_hit(__u64 cookie) {
    pm_bpf_rule rule = {cookie};
    __u32 event = rule.event;
    hit_count *count = bpf_map_lookup_elem(&hit_counts, &event);
    if (count == NULL) {
        return 0;
    }
    if (rule.choice == PM_BPF_BY_FREQUENCY) {
        return weigh_by_frequency(count, rule.rate);
    }
    if (++count->hits < rule.rate) {
        return 0;
    }
    count->hits = 0;
    return rule.rate;
}

static __always_inline void sample_current(void *context, __u64 period, bool in_kernel) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task);
    if (!sampling || !is_in_scope(pid)) {
        return;
    }
    pm_bpf_rule rule = {bpf_get_attach_cookie(context)};
    if (rule.choice != PM_BPF_EVERY_OVERFLOW) {
        // Each sample makes the tool call malloc and the kernel, which must not make more samples.
        period = pid != settings.own_pid ? weigh_hit(rule.cookie) : 0;
    }
    if (period == 0) {
        return;
    }
    report_remapping(task, pid);
    message_writer writer = {};
    bool begun = settings.frame_pointers
                     ? begin_with_chain(&writer, &ring, context, task)
                     : begin_with_copy(&writer, &ring, (user_memory){task, false},
                                       bpf_map_lookup_elem(&layouts, &pid), settings.stack_size);
    if (!begun) {
        give_up(&writer);
        return;
    }
    pm_bpf_stack_message *message = writer.message;
    message->header = header_of(task, pid, PM_BPF_SAMPLE);
    message->inner_tid = inner_tid_of(task);
    message->event = rule.event;
    message->period = period;
    if (in_kernel) {
        long size = bpf_get_stack(context, message->kernel, sizeof message->kernel, 0);
        message->kernel_size = size > 0 ? size : 0;
    }
    bpf_ringbuf_submit_dynptr(&writer.space, wake_flag());
}

// 0 keeps the kernel from writing a sample of its own.
SEC("perf_event")
int on_overflow(overflow_context *context) {
    sample_current(context, context->sample_period, (__s64)context->registers[PM_BPF_PC] < 0);
    return 0;
}

// On a tracepoint or a probe, 0 would hide the hit from every other user of it.
SEC("tracepoint")
int on_tracepoint(void *context) {
    sample_current(context, 0, true);
    return 1;
}

SEC("kprobe")
int on_probe(void *context) {
    sample_current(context, 0, true);
    return 1;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments) {
    struct task_struct *parent = (struct task_struct *)arguments[0];
    struct task_struct *child = (struct task_struct *)arguments[1];
    __u32 parent_pid = pid_of(parent);
    __u32 pid = pid_of(child);
    bool is_process = pid != parent_pid;
    if (is_process) { // Its PID may have been another's.
        bpf_map_delete_elem(&processes, &pid);
        bpf_map_delete_elem(&layouts, &pid);
    }
    if (!is_in_scope(parent_pid)) {
        return 0;
    }
    bool joins = is_process && settings.scope == PM_BPF_PROCESSES;
    if (joins) {
        bpf_map_update_elem(&processes, &pid, &(__u64){0}, BPF_ANY);
    }
    pm_bpf_task_message message = {.header = header_of(child, pid, PM_BPF_FORK),
                                   .parent_pid = parent_pid,
                                   .parent_tid = tid_of(parent)};
    // The tool may have to start watching its mappings.
    send(&message, sizeof message, joins ? BPF_RB_FORCE_WAKEUP : wake_flag());
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments) {
    struct task_struct *task = (struct task_struct *)arguments[0];
    __u32 pid = pid_of(task);
    if (is_in_scope(pid)) {
        pm_bpf_task_message message = {.header = header_of(task, pid, PM_BPF_EXIT)};
        send(&message, sizeof message, wake_flag());
    }
    return 0;
}

// Runs before each library is mapped. It notices one that takes the place of another of its size.
SEC("tp_btf/vm_unmapped_area")
int on_map(__u64 *arguments) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task);
    __u64 *told = bpf_map_lookup_elem(&processes, &pid);
    if (told != NULL && *told != task->mm->exec_vm) {
        *told = 0;
    }
    return 0;
}

// An exec renames its thread after the old mappings have gone, and before the new ones come.
SEC("tp_btf/task_rename")
int on_rename(__u64 *arguments) {
    struct task_struct *task = (struct task_struct *)arguments[0];
    __u32 pid = pid_of(task);
    bool executes = BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
    if (executes) {
        bpf_map_delete_elem(&layouts, &pid);
    }
    if (is_in_scope(pid)) {
        pm_bpf_task_message message = {
            .header = header_of(task, pid, executes ? PM_BPF_EXEC : PM_BPF_RENAME)};
        bpf_probe_read_kernel_str(message.name, sizeof message.name, (void *)arguments[1]);
        send(&message, sizeof message, wake_flag());
    }
    return 0;
}

static __always_inline __u64 switches_of(volatile struct task_struct *task) {
    return task->nvcsw + task->nivcsw;
}

// The field's width differs between kernels.
static __always_inline bool is_on_cpu(struct task_struct *task) {
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

typedef enum { RUNNING, RUNNABLE, BLOCKED } thread_state;

// The sweep keeps threads from its own CPU. So for those, this gives the state that they had when
// it came: the one that it displaced was queued at that very moment, and a later one was blocked.
static __always_inline thread_state state_of(struct task_struct *task) {
    __u32 state = task->__state;
    if (is_on_cpu(task)) {
        return RUNNING;
    }
    if (state != TASK_RUNNING) {
        return BLOCKED;
    }
    struct task_struct *sweeper = bpf_get_current_task_btf();
    if (!bpf_core_field_exists(task->sched_info.last_queued) ||
        task->thread_info.cpu != sweeper->thread_info.cpu ||
        task->sched_info.last_queued < sweeper->sched_info.last_arrival) {
        return RUNNABLE;
    }
    return task->sched_info.last_queued == sweeper->sched_info.last_arrival ? RUNNING : BLOCKED;
}

// Returns whether the tool now has a stack that holds until the thread runs.
static __always_inline bool send_wait(struct task_struct *task, pm_bpf_header *header,
                                      const pm_virtual_layout *layout, __u64 switches) {
    bool is_counted = bpf_core_field_exists(task->sched_info.run_delay);
    __u64 running = is_counted ? task->se.sum_exec_runtime : 0;
    __u64 runnable = is_counted ? task->sched_info.run_delay : 0;
    message_writer writer = {};
    if (!begin_with_copy(&writer, &ring, (user_memory){task, true}, layout, settings.stack_size)) {
        give_up(&writer);
        return false;
    }
    pm_bpf_stack_message *message = writer.message;
    message->header = *header;
    message->running = running;
    message->runnable = runnable;
    message->inner_tid = inner_tid_of(task);
    long size = bpf_get_task_stack(task, message->kernel, sizeof message->kernel, 0);
    bool torn = is_on_cpu(task) || switches_of(task) != switches;
    message->kernel_size = size > 0 && !torn ? size : 0;
    if (torn) {
        message->form = PM_BPF_TORN;
    }
    bpf_ringbuf_submit_dynptr(&writer.space, BPF_RB_NO_WAKEUP);
    return !torn;
}

// Visits each thread of `swept_pid`. One byte of output for each lets the tool go in steps.
SEC("iter.s/task")
int sweep(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (task == NULL) {
        return 0;
    }
    __u32 pid = pid_of(task);
    if (pid != swept_pid || (settings.scope == PM_BPF_PROCESSES && !is_listed(pid))) {
        return 0;
    }
    bpf_seq_write(context->meta->seq, &pid, 1);
    __u64 switches = switches_of(task);
    thread_state state = state_of(task);
    if (state == RUNNING || (task->flags & (PF_KTHREAD | PF_EXITING))) {
        return 0;
    }
    pm_bpf_header header = header_of(task, pid, PM_BPF_WAIT);
    header.runnable = state == RUNNABLE;
    last_visit *last = bpf_task_storage_get(&visits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    const pm_virtual_layout *layout = bpf_map_lookup_elem(&layouts, &pid);
    bool known = false;
    if (last != NULL && last->switches == switches && last->sweep_number + 1 == sweep_number &&
        last->had_layout == (layout != NULL)) {
        header.kind = PM_BPF_SAME_WAIT;
        known = send(&header, sizeof header, BPF_RB_NO_WAKEUP);
    } else {
        report_remapping(task, pid);
        known = send_wait(task, &header, layout, switches);
    }
    if (last != NULL && known) {
        *last = (last_visit){switches, sweep_number, layout != NULL};
    }
    return 0;
}
