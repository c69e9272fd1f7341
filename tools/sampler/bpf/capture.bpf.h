// Copies one thread's registers and stack into a message.
#pragma once

#include "sampler/bpf/frozen.bpf.h"

enum {
    // No stack is as deep. A thread whose top seems further away runs on memory of its own making.
    MAX_DISTANCE_TO_TOP = 256 << 20,
    FOREIGN_STACK_SIZE = 32 << 10,
};

// A reserved message, and the range of memory that is being copied into it.
typedef struct {
    struct bpf_dynptr space;
    pm_bpf_stack_message *message;
    struct task_struct *task;
    __u64 address, size, offset;
    bool is_stack, failed;
} message_writer;

// The C library keeps a thread's descriptor just above its stack, on glibc and musl alike.
static __always_inline __u64 used_stack(struct task_struct *task, __u64 sp) {
    __u64 to_descriptor = thread_pointer(task) - sp;
    __u64 to_first_top = task->mm->start_stack - sp;
    __u64 distance = to_descriptor < to_first_top ? to_descriptor : to_first_top;
    return distance <= MAX_DISTANCE_TO_TOP ? (distance + 7) & ~7ULL : FOREIGN_STACK_SIZE;
}

static __always_inline long copy_page(__u64 index, message_writer *writer, bool remote) {
    __u64 page = (writer->address & -(__u64)PM_BPF_PAGE) + index * PM_BPF_PAGE;
    __u64 start = page > writer->address ? page : writer->address;
    __u64 end = writer->address + writer->size;
    __u64 size = (end < page + PM_BPF_PAGE ? end : page + PM_BPF_PAGE) - start;
    void *to =
        bpf_dynptr_data(&writer->space, writer->offset + (start - writer->address), PM_BPF_PAGE);
    barrier_var(size);
    if (to == NULL || size > PM_BPF_PAGE) {
        return 1;
    }
    if (read_user((user_memory){writer->task, remote}, to, size, start)) {
        return 0;
    }
    writer->failed = true;
    __u64 byte = index / 8;
    barrier_var(byte);
    if (writer->is_stack && byte < sizeof writer->message->holes) {
        writer->message->holes[byte] |= 1 << index % 8;
    }
    return 0;
}

static long copy_own_page(__u32 index, void *writer) {
    return copy_page(index, writer, false);
}

static long copy_remote_page(__u32 index, void *writer) {
    return copy_page(index, writer, true);
}

// Appends the range to the payload. Returns whether all of it could be read.
static __always_inline bool copy_range(message_writer *writer, pm_bpf_range range, bool remote) {
    writer->address = range.address;
    writer->size = range.size;
    writer->failed = false;
    __u32 pages = (range.address % PM_BPF_PAGE + range.size + PM_BPF_PAGE - 1) / PM_BPF_PAGE;
    bpf_loop(pages, remote ? copy_remote_page : copy_own_page, writer, 0);
    writer->offset += range.size;
    return !writer->failed;
}

static __always_inline void copy_chunks(message_writer *writer, const frozen_frames *frozen,
                                        bool remote) {
    writer->is_stack = false;
    for (int i = 0; i < PM_BPF_CHUNKS && frozen->chunks[i].address != 0; i++) {
        if (!copy_range(writer, frozen->chunks[i], remote)) {
            return;
        }
        writer->message->chunks[i] = frozen->chunks[i];
        writer->message->chunk_count = i + 1;
    }
}

static __always_inline bool has_user_stack(struct task_struct *task) {
    return task->mm != NULL && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
           !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline __u64 user_register(struct task_struct *task, int index) {
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (__u64 *)bpf_task_pt_regs(task) + index);
    return value;
}

// Reserves a message with `payload` bytes. The caller submits or discards it, even on failure.
static __always_inline bool begin_message(message_writer *writer, void *ring, __u64 payload) {
    // The verifier wants a whole page behind every place that is written to.
    bpf_ringbuf_reserve_dynptr(ring, sizeof(pm_bpf_stack_message) + payload + PM_BPF_PAGE, 0,
                               &writer->space);
    writer->message = bpf_dynptr_data(&writer->space, 0, sizeof(pm_bpf_stack_message));
    writer->offset = sizeof(pm_bpf_stack_message);
    if (writer->message == NULL) {
        return false;
    }
    __builtin_memset(writer->message, 0, offsetof(pm_bpf_stack_message, registers));
    return true;
}

// As begin_message, and fills in the thread's user stack. `layout` may be null.
static __always_inline bool begin_with_copy(message_writer *writer, void *ring, user_memory memory,
                                            const pm_virtual_layout *layout, __u64 limit) {
    struct task_struct *task = memory.task;
    if (!has_user_stack(task)) {
        return begin_message(writer, ring, 0);
    }
    pm_bpf_range stack = {.address = user_register(task, PM_BPF_SP)};
    stack.size = used_stack(task, stack.address);
    stack.size = stack.size < limit ? stack.size : limit;
    FORGET(stack);
    frozen_frames frozen = {.room = limit - stack.size};
    if (layout != NULL) {
        find_frozen_frames(memory, layout, &frozen);
        FORGET(frozen);
    }
    if (!begin_message(writer, ring, stack.size + frozen.chunk_bytes)) {
        return false;
    }
    pm_bpf_stack_message *message = writer->message;
    bpf_probe_read_kernel(message->registers, sizeof message->registers,
                          (void *)bpf_task_pt_regs(task));
    message->form =
        PM_BPF_IS_64_BIT(message->registers[PM_BPF_MODE]) ? PM_BPF_USER_COPY : PM_BPF_USER_PC;
    message->user_size = stack.size;
    writer->task = task;
    writer->is_stack = true;
    copy_range(writer, stack, memory.remote);
    if (layout != NULL) {
        message->has_layout = true;
        copy_chunks(writer, &frozen, memory.remote);
        if (frozen.thread != 0) {
            name_virtual_thread(memory, layout, frozen.thread, message);
        }
    }
    return true;
}

// As begin_message, and has the kernel follow the current thread's frame pointers.
static __always_inline bool begin_with_chain(message_writer *writer, void *ring, void *context,
                                             struct task_struct *task) {
    if (!begin_message(writer, ring, 0)) {
        return false;
    }
    void *chain = bpf_dynptr_data(&writer->space, sizeof(pm_bpf_stack_message), PM_BPF_PAGE);
    if (chain != NULL && has_user_stack(task)) {
        long size = bpf_get_stack(context, chain, 8 * PM_BPF_USER_DEPTH, BPF_F_USER_STACK);
        writer->message->form = PM_BPF_USER_CHAIN;
        writer->message->user_size = size > 0 ? size : 0;
    }
    return true;
}
