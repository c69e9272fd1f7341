// What the BPF programs and the tool tell each other. Both include this file.
#pragma once

#include <linux/types.h>

// The words of the kernel's struct pt_regs that hold user registers.
#if defined(__x86_64__) || defined(PM_BPF_FOR_x86_64)
enum { PM_BPF_REGISTERS = 21, PM_BPF_PC = 16, PM_BPF_MODE = 17, PM_BPF_SP = 19 };
#define PM_BPF_IS_64_BIT(mode) (((mode)&0xffff) != 0x23) // cs is not __USER32_CS
#elif defined(__aarch64__) || defined(PM_BPF_FOR_aarch64)
enum { PM_BPF_REGISTERS = 34, PM_BPF_SP = 31, PM_BPF_PC = 32, PM_BPF_MODE = 33 };
#define PM_BPF_IS_64_BIT(mode) (((mode)&0x10) == 0) // pstate lacks PSR_MODE32_BIT
#else
#error "the sampler supports x86-64 and AArch64"
#endif

enum {
    PM_BPF_PAGE = 4096,
    PM_BPF_MAX_STACK = 1 << 20,
    PM_BPF_MAX_PAGES = PM_BPF_MAX_STACK / PM_BPF_PAGE + 1,
    PM_BPF_KERNEL_DEPTH = 127,
    PM_BPF_USER_DEPTH = PM_BPF_PAGE / 8,
    PM_BPF_CHUNKS = 12,
    PM_BPF_THREAD_NAME = 16,
    PM_BPF_VIRTUAL_NAME = 128,
};

typedef enum { PM_BPF_PROCESSES, PM_BPF_CGROUP, PM_BPF_HOST } pm_bpf_scope;

// Fixed when the programs are loaded.
typedef struct {
    __u64 pid_namespace; // the inode of the tool's, or 0 for the machine's first
    __u64 wake_size;     // the bytes in the ring from which the tool is woken
    __u32 scope;         // a pm_bpf_scope
    __u32 own_pid;
    __u32 stack_size;
    __u32 frame_pointers;
} pm_bpf_settings;

// Which hits of an event become samples. The programs count for themselves where they see every
// hit, so that the hits of other processes have no part in it.
typedef enum {
    PM_BPF_EVERY_OVERFLOW, // the kernel has chosen
    PM_BPF_EVERY_NTH,      // `rate` is the period
    PM_BPF_BY_FREQUENCY,   // `rate` is in Hz
} pm_bpf_choice;

// The cookie with which a program is attached to an event.
typedef union {
    __u64 cookie;
    struct {
        __u16 event;
        __u16 choice; // a pm_bpf_choice
        __u32 rate;
    };
} pm_bpf_rule;

typedef enum {
    PM_BPF_FORK, // these four are a pm_bpf_task_message
    PM_BPF_EXIT,
    PM_BPF_RENAME,
    PM_BPF_EXEC,
    PM_BPF_REMAP,     // a header alone: the process has loaded or unloaded a library
    PM_BPF_SAMPLE,    // a pm_bpf_stack_message
    PM_BPF_WAIT,      // a pm_bpf_stack_message, from a sweep
    PM_BPF_SAME_WAIT, // a header alone: the thread has not run since the previous sweep
} pm_bpf_kind;

typedef struct {
    __u64 time;
    __u32 pid, tid;
    __u32 kind;     // a pm_bpf_kind
    __u32 runnable; // of a wait
} pm_bpf_header;

typedef struct {
    pm_bpf_header header;
    __u32 parent_pid, parent_tid;
    char name[PM_BPF_THREAD_NAME];
} pm_bpf_task_message;

typedef enum {
    PM_BPF_NO_USER_STACK, // a kernel thread, or one that is ending or executing
    PM_BPF_USER_CHAIN,    // the payload is return addresses
    PM_BPF_USER_COPY,     // the payload is the stack, and then the chunks
    PM_BPF_USER_PC,       // a 32-bit process, of which only the program counter is used
    PM_BPF_TORN,          // the thread ran while it was being copied
} pm_bpf_form;

typedef struct {
    __u64 address, size;
} pm_bpf_range;

// The payload follows it. A part whose size is 0 is never touched, which spares the cache.
typedef struct {
    pm_bpf_header header;
    __u64 period;
    __u64 running, runnable; // of a wait: the thread's nanoseconds so far, or 0
    __u64 virtual_thread;
    __u32 inner_tid, unused;
    __u32 event;
    __u32 form; // a pm_bpf_form
    __u32 kernel_size, user_size;
    __u32 has_layout, chunk_count;
    __u32 name_size, name_is_utf16;
    __u8 holes[(PM_BPF_MAX_PAGES + 63) / 64 * 8];
    __u64 registers[PM_BPF_REGISTERS];
    pm_bpf_range chunks[PM_BPF_CHUNKS];
    __u8 name[PM_BPF_VIRTUAL_NAME];
    __u64 kernel[PM_BPF_KERNEL_DEPTH];
} pm_bpf_stack_message;
