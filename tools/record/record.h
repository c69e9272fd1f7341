// The records that every source gives and the resolver takes: samples, and the changes to processes
// and threads that their addresses depend on.
#pragma once

#include "base/build_id.h"
#include "record/frame.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

// The bits of an address of user code. Above them, AArch64 signs its return addresses.
#define PM_USER_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

// What an event's periods count.
typedef enum {
    PM_PERIOD_EVENTS,
    PM_PERIOD_NANOSECONDS,
    PM_PERIOD_BYTES,
    PM_PERIOD_SAMPLES, // of an input that is summed up already, and names no other unit
} pm_period_unit;

// One event as users think of it: the halves of a hybrid CPU's event are one.
typedef struct {
    char *name; // as `-e` takes it; perf's, with modifiers, for an event of perf
    pm_period_unit unit;
    bool weighted;       // periods are the answer, such as time waited, even when all are equal
    bool elapsed;        // a period is time that its thread spent up to the sample: a wait, a call
    bool uncounted;      // the input has weights alone, and does not say how many samples made them
    uint64_t interval;   // between samples, in `unit`, if `weighted`; 0 when unknown
    bool monotonic;      // timestamps are CLOCK_MONOTONIC
    bool has_chains;     // call chains were asked for
    bool lacks_stacks;   // perf was asked for neither chains nor copies
    uint32_t max_stack;  // the kernel's depth limit for chains
    uint64_t regs_mask;  // which user registers the samples hold, by PERF_REG_* bit
    uint32_t stack_size; // bytes of stack copy asked for
    uint32_t stack_size_limit; // the most that its source could have been asked for
} pm_event;

// How a sample gives its user stack.
typedef enum {
    PM_STACK_ADDRESSES, // `user`
    PM_STACK_COPY,      // `regs` and `stack`, with `holes` and `chunks`
    PM_STACK_METHODS,   // `calls`; `user` has the native frames that the innermost one called
    PM_STACK_NAMES,     // `names`, kernel frames included
    PM_STACK_WALKED, // `user`, as walked.h describes it: what the resolver makes of the middle two
} pm_stack_form;

// A Java frame as the agent reports it.
typedef struct {
    uint64_t method; // the address of HotSpot's Method, which the journal names
    int32_t bci;     // negative when unknown
} pm_java_call;

// A copy of frames that a virtual thread left on the heap.
typedef struct {
    uint64_t address; // of the first byte, in the process
    const uint8_t *bytes;
    uint32_t size;
} pm_stack_chunk;

typedef enum {
    PM_THREAD_RUNNING, // or not known
    PM_THREAD_RUNNABLE,
    PM_THREAD_BLOCKED,
    PM_THREAD_PINNED, // a virtual thread that is blocked on its carrier
} pm_thread_state;

typedef struct {
    const char *leaf;         // a last frame that is no code, such as `new byte[]`; or null
    uint64_t virtual_thread;  // its Java thread id; 0 on a platform thread
    const char *virtual_name; // null or empty when it has none, or it is not known
    pm_thread_state state;
    uint32_t inner_tid; // the thread's id in its own PID namespace; 0 when not known
} pm_sample_labels;

// Why the frames that a virtual thread has on the heap are missing.
typedef enum {
    PM_FROZEN_WHOLE,
    PM_FROZEN_NOT_COPIED, // the source does not read the heap
    PM_FROZEN_UNREADABLE, // a collector was moving them
    PM_FROZEN_IN_TRANSIT, // the thread was moving them, to or from its stack
    PM_FROZEN_CAUSES,
} pm_frozen_cause;

// What the walk of a stack copy found out, besides the frames.
typedef struct {
    bool copy_too_short; // that is why it is truncated
    bool is_virtual;     // in a virtual thread, whether or not the labels say which
    uint8_t frozen;      // pm_frozen_cause
} pm_walk_findings;

// The unit of pm_sample.holes.
enum { PM_STACK_PAGE = 4096 };

// The bytes of pm_sample.holes. A copy that starts within a page may reach into one more.
static inline size_t pm_holes_size(uint32_t stack_size) {
    return ((size_t)stack_size / PM_STACK_PAGE + 2 + 7) / 8;
}

enum { PM_NEXT_WORDS = 6 };

// Chains are arrays of unaligned words (pm_word_at), innermost first, without context markers.
// A sample without a chain has its one address in the chain of its privilege level.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by stack form
typedef struct {
    uint32_t event;  // index into pm_recording.events
    uint64_t period; // of all the samples that this one stands for
    uint64_t count;  // how many those are, in an input that is summed up already; 0 is one
    pm_stack_form form;
    const uint8_t *kernel, *user;
    uint32_t kernel_depth, user_depth;
    bool foreign;         // taken in a guest or hypervisor: its addresses are not this machine's
    bool truncated;       // the source knows that outer frames are missing
    const uint8_t *regs;  // 64-bit user registers in the order of regs_mask, or null
    const uint8_t *stack; // the stack copy, from the stack pointer upwards, or null
    uint32_t stack_size;  // valid bytes
    // A bit for each page that could not be read, from the stack pointer's page on; or null.
    const uint8_t *holes;
    const pm_stack_chunk *chunks; // innermost first
    uint32_t chunk_count;
    const pm_java_call *calls; // innermost first
    uint32_t call_count;
    const uint32_t *names; // outermost first: indices into pm_recording.frames
    uint32_t name_count;
    pm_sample_labels labels;
    pm_walk_findings findings; // with PM_STACK_WALKED
    // A guess at the innermost PM_NEXT_WORDS of the next sample's chain, good only for prefetching;
    // or null.
    const uint8_t *next_chain;
} pm_sample;

// Where a process belongs on its host. Each is null when unknown.
typedef struct {
    const char *service, *container, *pod, *unit;
} pm_process_labels;

typedef struct {
    uint64_t start, size, offset;
    const char *path;
    pm_build_id build_id; // from the record itself, or else from the recording's table
    uint32_t major, minor;
    uint64_t inode, inode_generation; // inode 0 when unknown
    bool kernel, executable;
} pm_mapping;

typedef enum {
    PM_RECORD_SAMPLE,
    PM_RECORD_MAPPING,
    PM_RECORD_COMM,
    PM_RECORD_FORK,
    PM_RECORD_EXIT,
    PM_RECORD_SWITCH,
    PM_RECORD_KSYMBOL, // kernel code made at run time, such as BPF: in `mapping`, named by `path`
    PM_RECORD_LABELS,  // of the process, from now on
    PM_RECORD_TIME, // nothing but its time: the recording had begun by then, and lasted until then
} pm_record_kind;

// Pointers in a record are valid until the next call on its source. Each thread's records come in
// time order. Between threads, a record may come late: the kernel wrote it late, or it waited for
// its deferred call chain.
typedef struct {
    pm_record_kind kind;
    uint32_t pid, tid;
    uint64_t time; // 0 when the record has none
    union {
        pm_sample sample;
        pm_mapping mapping;
        pm_process_labels labels;
        struct {
            const char *name;
            bool exec;
        } comm;
        struct {
            uint32_t parent_pid, parent_tid;
            bool synthesised; // made by perf for a process that already ran: inherits no mappings
        } fork;
        struct {
            bool out, preempted;
        } context_switch;
    };
} pm_record;

// Who made a recording, which decides the remedies that its user can follow.
typedef enum {
    PM_RECORDER_PERF,
    PM_RECORDER_PERFMAP, // `record`, `top` or `trace`, now or in a saved folder
    PM_RECORDER_UNKNOWN, // folded text and pprof do not say
} pm_recorder;

// What is known of a recording. In a pipe, it fills as records are read: events may be renamed and
// merged until the first sample, and keep their index from then on.
typedef struct {
    GPtrArray *events;        // pm_event *
    GArray *frames;           // pm_frame_spec, for PM_STACK_NAMES; or null
    GStringChunk *frame_text; // holds their strings
    char *arch, *os_release;  // null when not recorded
    char *command;            // the command line that made it; null when not recorded
    pm_recorder recorder;
    bool recompiled; // with --recompile
    // Its samples belong to no thread, as in folded text. Their names are the whole stack, and keep
    // their lines and kinds.
    bool folded;
    int64_t wall_offset; // add to a timestamp for Unix time; 0 when unknown
    int64_t modified;    // the file's modification time in Unix nanoseconds; 0 for a pipe
    int64_t created;     // its birth time likewise; 0 when unknown
    uint64_t lost, throttled;
    GPtrArray *warnings;              // sentences on damage that was survived
    uint64_t bytes_read, bytes_total; // for progress; the total is 0 for a pipe
} pm_recording;

// An empty recording, which frees its events, warnings and strings with itself.
pm_recording *pm_recording_new(void);
void pm_recording_free(pm_recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_recording, pm_recording_free)
// Adds a copy of the frame and its strings, and returns its index.
uint32_t pm_recording_add_frame(pm_recording *recording, const pm_frame_spec *frame);
// Adds a copy of the event, and returns its index.
uint32_t pm_recording_add_event(pm_recording *recording, const pm_event *event);

G_END_DECLS
