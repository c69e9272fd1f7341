// Walks a copy of an x86-64 stack through HotSpot and native frames, and judges the kernel's
// frame-pointer chains. A pm_unwinder belongs to one thread.
#pragma once

#include "jit/jit.h"
#include "native/module.h"

G_BEGIN_DECLS

// The sampled process at the sample's time.
typedef struct pm_unwind_target {
    pm_jit *jit;   // null when it has no journal
    uint64_t time; // on the journal's clock
    // The module mapped executable at `address`, with the file offset; or null.
    pm_module *(*find_module)(const struct pm_unwind_target *target, uint64_t address,
                              uint64_t *offset);
} pm_unwind_target;

typedef struct {
    uint64_t regs_mask; // by PERF_REG_X86_* bit
    const uint8_t *regs, *stack;
    uint32_t stack_size;
} pm_stack_copy;

typedef struct {
    uint64_t address;        // inside the instruction: return addresses have one taken off
    const pm_method *method; // of an interpreted frame, when known
    uint32_t line;           // of an interpreted frame; 0 when unknown
} pm_walked_frame;

// Innermost first, and never empty. Valid until the next walk.
typedef struct {
    const pm_walked_frame *frames;
    uint32_t depth;
    bool truncated;    // the walk did not reach the thread's root
    bool out_of_stack; // because the copy was too short
} pm_walk;

typedef struct pm_unwinder pm_unwinder;

pm_unwinder *pm_unwinder_new(void);
void pm_unwinder_free(pm_unwinder *unwinder);
// From now on, leaves the lines of interpreted frames at 0, which is quicker.
void pm_unwinder_skip_lines(pm_unwinder *unwinder);
// Drops what is cached about generated code. Call it whenever a pm_jit has changed or been freed.
void pm_unwinder_forget(pm_unwinder *unwinder);
pm_walk pm_unwinder_walk(pm_unwinder *unwinder, const pm_unwind_target *target,
                         const pm_stack_copy *copy);

// Whether a sampled instruction belongs to the compiled method's own entry or exit, so that any
// inlined frames that pm_jit_frames gives for it are not really there.
bool pm_is_in_outermost_method(pm_jit *jit, const pm_code *code, uint32_t offset);

// What the frame pointer holds while an instruction runs.
typedef enum {
    PM_LINK_OWN,     // this frame's: the next address in the chain is its caller
    PM_LINK_CALLERS, // still or again its caller's: the chain skips the caller
    PM_LINK_UNSURE,  // either of those
    PM_LINK_BROKEN,  // anything: the rest of the chain cannot be trusted
} pm_link;

// `leaf` is true for the sampled instruction, and false for a call in an outer frame.
pm_link pm_link_of_code(pm_unwinder *unwinder, const pm_jit *jit, const pm_code *code,
                        uint32_t offset, bool leaf);
// Whether a chain's outer frame, at the offset before its return address, can be a call. If not,
// the chain has run into junk or the end of a virtual thread's frames, and the frame is no frame.
bool pm_is_call_in_code(const pm_code *code, uint32_t offset);
pm_link pm_link_of_native(pm_unwinder *unwinder, pm_module *module, uint64_t offset);
// Whether the native frame at a file offset is the outermost one of its thread, or the one in the C
// library where a thread's frame-pointer chain ends.
bool pm_is_thread_root(pm_unwinder *unwinder, pm_module *module, uint64_t offset);

G_END_DECLS
