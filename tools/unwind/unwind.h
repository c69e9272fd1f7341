// Walks a copy of an x86-64 or AArch64 stack through HotSpot and native frames, and judges the
// kernel's frame-pointer chains. A pm_unwinder belongs to one thread.
#pragma once

#include "disasm/arch.h"
#include "jit/jit.h"
#include "native/module.h"
#include "record/record.h"

G_BEGIN_DECLS

// The sampled process at the sample's time.
typedef struct pm_unwind_target {
    pm_jit *jit;   // null when it has no journal
    uint64_t time; // on the journal's clock
    // The module mapped executable at `address`, with the file offset; or null.
    pm_module *(*find_module)(const struct pm_unwind_target *target, uint64_t address,
                              uint64_t *offset);
} pm_unwind_target;

// The fields are those of pm_event and pm_sample.
typedef struct {
    uint64_t regs_mask;
    const uint8_t *regs, *stack;
    uint32_t stack_size;
    const uint8_t *holes;
    const pm_stack_chunk *chunks; // null when the source cannot copy any
    uint32_t chunk_count;
    pm_arch arch; // not PM_ARCH_OTHER, for a walk
} pm_stack_copy;

typedef struct {
    uint64_t address;        // inside the instruction: return addresses have one taken off
    uint64_t method_address; // of an interpreted frame's Method, when the journal has it; else 0
    int32_t bci;             // with that; else -1
} pm_walked_frame;

// Innermost first, and never empty. Valid until the next walk.
//
// The whole stack of a virtual thread ends at its own root, `Continuation.enter`. One with a gap
// has the thawed frames, then one in code for which pm_is_virtual_gap holds, and then the
// carrier's.
typedef struct {
    const pm_walked_frame *frames;
    uint32_t depth;
    bool truncated;    // the walk did not reach the thread's root
    bool out_of_stack; // because the copy was too short
    bool is_virtual;   // the sample is in a virtual thread
    pm_frozen_cause frozen;
} pm_walk;

typedef struct pm_unwinder pm_unwinder;

pm_unwinder *pm_unwinder_new(void);
void pm_unwinder_free(pm_unwinder *unwinder);
// Drops all that is cached. Call it before a module is freed.
void pm_unwinder_forget(pm_unwinder *unwinder);
// Drops what is cached about generated code. Call it when a pm_jit has changed, and before it is
// freed.
void pm_unwinder_forget_code(pm_unwinder *unwinder, const pm_jit *jit);
pm_walk pm_unwinder_walk(pm_unwinder *unwinder, const pm_unwind_target *target,
                         const pm_stack_copy *copy);

// Whether a sampled instruction belongs to the compiled method's own entry or exit, so that any
// inlined frames that pm_jit_frames gives for it are not really there.
bool pm_is_in_outermost_method(pm_jit *jit, const pm_code *code, uint32_t offset);

// For frame-pointer chains, which run on from a virtual thread into its carrier. Whether an outer
// frame in this code stands for frames that are on the heap; the carrier's come next.
bool pm_is_virtual_gap(const pm_code *code);
// The native method through which a carrier thread enters a virtual one, and whether this is its
// code.
#define PM_VIRTUAL_ENTRY "jdk.internal.vm.Continuation.enterSpecial"
bool pm_is_virtual_entry(pm_jit *jit, const pm_code *code);

// The return address that a frame-pointer chain has skipped, if the sample's registers have it:
// AArch64 keeps it in the link register. Else 0. Only for a leaf whose link is PM_LINK_CALLERS.
uint64_t pm_skipped_return_address(const pm_stack_copy *copy, uint64_t leaf);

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
