// One process's generated code over time, from a journal, a map or a jitdump.
//
// Times are the process's CLOCK_MONOTONIC in nanoseconds. Codes and methods belong to the pm_jit,
// and keep their address until pm_jit_forget drops them. A pm_jit belongs to one thread at a time,
// except as pm_jit_lock says.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

// For a sample whose time cannot be compared with the process's clock.
#define PM_TIME_UNKNOWN UINT64_MAX

// As a map's first line, this says what pm_jit_identity.frame_pointers does.
#define PM_MAP_FRAME_POINTERS "# frame pointers"

typedef enum { PM_JIT_JOURNAL, PM_JIT_MAP, PM_JIT_DUMP } pm_jit_source;

typedef struct {
    pm_jit_source source;
    uint32_t pid; // in the process's own namespace; 0 when the file does not say
    // The rest is known only from a journal.
    uint32_t tag;         // random; the agent's clock thread repeats it in its name
    uint64_t jvm_address; // an address in libjvm.so's executable mapping
    uint64_t jvm_offset;  // that address's offset in the file
    uint64_t start_ticks; // field 22 of /proc/PID/stat
    char boot_id[37];
    int64_t wall_offset; // add to a time for Unix time
    int64_t clock_shift; // the time namespace's offset: add to the host's CLOCK_MONOTONIC
    bool frame_pointers; // compiled code keeps them
    bool was_attached;   // so some code may have no hints (doc/inlining.md)
    uint16_t machine;    // the processor, as ELF numbers it
} pm_jit_identity;

typedef struct pm_method pm_method;

typedef enum {
    PM_CODE_METHOD,      // a compiled Java method or native wrapper
    PM_CODE_INTERPRETER, // HotSpot's template interpreter
    PM_CODE_STUB,        // any other code that HotSpot generated
    PM_CODE_OTHER,       // another runtime's code
} pm_code_kind;

typedef struct {
    uint64_t start;
    uint32_t size;
    pm_code_kind kind;
    uint8_t tier;         // 1 to 4; 0 when unknown
    bool is_checked;      // its inline records are checked against its instructions
    const char *name;     // of a stub or another runtime's code, stable between runs
    const uint8_t *facts; // what the unwinder needs (perfmap/unwind.h), or null
    uint32_t facts_size;
} pm_code;

// The answer for an address. It holds for every time from `from` up to, excluding, `until`,
// until the next pm_jit_refresh that reads something.
typedef struct {
    const pm_code *code; // null when no code is known there, or when ambiguous
    bool ambiguous;
    uint64_t from, until;
} pm_code_match;

typedef struct {
    const pm_method *method;
    uint32_t line; // 0 when unknown
} pm_java_frame;

// The frames that are certain at an instruction, outermost first. There is always at least one.
typedef struct {
    const pm_java_frame *frames;
    size_t count;
    bool is_undecided; // the instruction may belong to the last, or to a method inlined into that
} pm_inlined_stack;

typedef struct pm_jit pm_jit;

// Reads `fd`, which it takes over, and tells the kind of file from its content.
pm_jit *pm_jit_open(int fd, const char *name, GError **error);
void pm_jit_free(pm_jit *jit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_jit, pm_jit_free)

const pm_jit_identity *pm_jit_get_identity(const pm_jit *jit);
// The bytes of the next record of HotSpot's layout (perfmap/virtual_threads.h) in a journal that
// may still be growing. Reads `fd` on from `offset`, which starts at 0, and moves that past what
// was read. Null when the record has not come yet.
GBytes *pm_journal_find_layout(int fd, uint64_t *offset);
// Sentences on damage, gaps and lost history. Look-ups add to them, so read them last.
const GPtrArray *pm_jit_get_warnings(const pm_jit *jit);

// For live use: reads what the file has gained. Returns whether any answer may have changed.
bool pm_jit_refresh(pm_jit *jit);
// Whether the agent has left this file for a new one at the same path. Then give that to
// pm_jit_continue, which takes over `fd` and keeps what is known.
bool pm_jit_is_superseded(const pm_jit *jit);
bool pm_jit_continue(pm_jit *jit, int fd, GError **error);
// For live use: frees what only times before `time` need. Hold no code or method across this call:
// when the agent has started a new file, even those still in use get a new address.
void pm_jit_forget(pm_jit *jit, uint64_t time);

// The code that owned `address` at `time`: the one live then, or else the next one loaded there.
// Of nested stubs, the innermost. With PM_TIME_UNKNOWN, the only one that the address ever had.
pm_code_match pm_jit_find(pm_jit *jit, uint64_t address, uint64_t time);
// The same for an address in a stack: an instruction's first byte, or with `is_call` a call's last.
// Before an attach, other code may have been where the agent later found some. Then the answer is
// ambiguous unless the address fits the code that was found.
pm_code_match pm_jit_find_frame(pm_jit *jit, uint64_t address, uint64_t time, bool is_call);

// Frames and methods are decoded at first use. A second thread may ask for them, with the functions
// from here to pm_method_line, while the first neither reads more nor forgets. Then each thread
// holds this lock as it calls those and uses their frames, but not for any other function.
GMutexLocker *pm_jit_lock(pm_jit *jit);
// The Java frames at `offset` in a PM_CODE_METHOD (doc/inlining.md), valid until the next call.
// For a return address, pass the offset less one.
pm_inlined_stack pm_jit_inlined_stack(pm_jit *jit, const pm_code *code, uint32_t offset,
                                      bool with_lines);
// Only the frames of that answer, with their lines.
const pm_java_frame *pm_jit_frames(pm_jit *jit, const pm_code *code, uint32_t offset,
                                   size_t *count);
// The method of the first of those frames, which is the same at every offset.
const pm_method *pm_jit_outermost(pm_jit *jit, const pm_code *code);
// A timer interrupts just past the instruction that took the time. This gives an offset inside that
// instruction, or `offset` itself where control is as likely to have come from elsewhere.
uint32_t pm_jit_offset_before(pm_jit *jit, const pm_code *code, uint32_t offset);
// Whether any offset of a PM_CODE_METHOD has more than one frame.
bool pm_jit_has_inlined(pm_jit *jit, const pm_code *code);

// `java.util.HashMap.get`, or `java.util.HashMap.get(java.lang.Object)` with `signature`.
const char *pm_method_name(pm_jit *jit, const pm_method *method, bool signature);
// `java/util/HashMap.java`, or null.
const char *pm_method_file(pm_jit *jit, const pm_method *method);
// The source line of a bytecode index; 0 when unknown.
uint32_t pm_method_line(const pm_method *method, int64_t bci);

// The answer for the address of a HotSpot `Method`. It holds for as long as a pm_code_match does.
typedef struct {
    const pm_method *method; // null when unknown or ambiguous
    uint64_t bytecodes;      // the address of bytecode 0
    uint32_t bytecodes_size;
    uint64_t from, until;
} pm_method_match;

pm_method_match pm_jit_find_method(pm_jit *jit, uint64_t address, uint64_t time);

// The full Java name at `time` of the thread with this id in the process's own namespace, or null.
const char *pm_jit_thread_name(pm_jit *jit, uint32_t tid, uint64_t time);
// Garbage collection pauses, as pairs of uint64_t: start and end.
const GArray *pm_jit_get_collections(const pm_jit *jit);

G_END_DECLS
