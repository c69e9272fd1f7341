// Reads a perf recording (file, pipe or directory, plain or compressed) as decoded records in time
// order. A reader belongs to one thread.
#pragma once

#include "base/build_id.h"
#include "source/status.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

// One event as users think of it: the halves of a hybrid CPU's event are one.
typedef struct {
    char *name;          // perf's, with modifiers
    bool counts_time;    // periods are nanoseconds
    bool monotonic;      // timestamps are CLOCK_MONOTONIC
    bool has_chains;     // call chains were asked for
    uint32_t max_stack;  // the kernel's depth limit for chains
    uint64_t regs_mask;  // which user registers the samples hold, by PERF_REG_* bit
    uint32_t stack_size; // bytes of stack copy asked for
} pm_event;

// Chains are arrays of unaligned words (pm_word_at), innermost first, without context markers.
// A sample without a chain has its one address in the chain of its privilege level.
typedef struct {
    uint32_t event; // index into pm_recording.events
    uint64_t period;
    const uint8_t *kernel, *user;
    uint32_t kernel_depth, user_depth;
    bool foreign;          // taken in a guest or hypervisor: its addresses are not this machine's
    const uint8_t *regs;   // 64-bit user registers in the order of regs_mask, or null
    const uint8_t *stack;  // the stack copy, from the stack pointer upwards, or null
    uint32_t stack_size;   // valid bytes
    uint64_t next_address; // a guess at the next sample's address, good only for prefetching
} pm_sample;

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
} pm_record_kind;

// Pointers in a record are valid until the next call on its reader. Each thread's records come in
// time order. Between threads, a record may come late: the kernel wrote it late, or it waited for
// its deferred call chain.
typedef struct {
    pm_record_kind kind;
    uint32_t pid, tid;
    uint64_t time; // 0 when the record has none
    union {
        pm_sample sample;
        pm_mapping mapping;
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

// What is known of a recording. In a pipe, it fills as records are read: events may be renamed and
// merged until the first sample, and keep their index from then on.
typedef struct {
    GPtrArray *events;       // pm_event *
    char *arch, *os_release; // null when not recorded
    int64_t wall_offset;     // add to a timestamp for Unix time; 0 when unknown
    int64_t modified;        // the file's modification time in Unix nanoseconds; 0 for a pipe
    int64_t created;         // its birth time likewise; 0 when unknown
    uint64_t lost, throttled;
    GPtrArray *warnings;              // sentences on damage that was survived
    uint64_t bytes_read, bytes_total; // for progress; the total is 0 for a pipe
} pm_recording;

typedef struct pm_reader pm_reader;

// Whether `head`, the first bytes of an input, starts a perf recording.
bool pm_reader_recognises(const uint8_t *head, size_t size);
// Reads a file, pipe or directory from a descriptor that stays the caller's. `head` holds the bytes
// already taken from a pipe. `name` is for messages.
pm_reader *pm_reader_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                          GError **error);
void pm_reader_free(pm_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_reader, pm_reader_free)

const pm_recording *pm_reader_recording(const pm_reader *reader);
// PM_READ_AGAIN comes only with a horizon: nothing is due yet.
pm_read_status pm_reader_next(pm_reader *reader, pm_record *record, GError **error);

// For live use on a non-blocking pipe. The reader keeps draining the pipe, delivers every record up
// to `time` without waiting for a round to end, and holds back later ones until the horizon moves
// or the pipe ends. Set the first horizon before the first pm_reader_next.
void pm_reader_set_horizon(pm_reader *reader, uint64_t time);

// Whether `wanted`, as a user types it, names the event that perf calls `name`.
bool pm_event_matches(const char *name, const char *wanted);
// Whether the periods of the event that perf calls `name` are nanoseconds.
bool pm_event_counts_time(const char *name);
// `cycles:P` for `cpu_atom/cycles/P`: the whole of which `name` is one kind of core's half. Null
// for any other event. The caller frees it.
char *pm_event_without_core(const char *name);

G_END_DECLS
