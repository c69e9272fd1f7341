// One walk in progress, for the files that take its steps.
#pragma once

#include "unwind/sites.h"
#include "unwind/stack.h"

// A copy of 1 MiB has half as many frames at most; the rest is for those on the heap.
enum { PM_MAX_WALK = 1 << 17 };

// An interpreted frame's first slots, in bytes from its frame pointer, on both processors.
enum { PM_SENDER_SP_SLOT = -1 * PM_WORD, PM_METHOD_SLOT = -3 * PM_WORD };

typedef enum {
    PM_WALK_GOES_ON,
    PM_WALK_AT_ROOT,
    PM_WALK_AT_CARRIER, // the next frame is the one that entered this virtual thread
    PM_WALK_AT_BARRIER,
    PM_WALK_OUT_OF_STACK,
    PM_WALK_LOST,
} pm_walk_state;

typedef struct {
    pm_registers registers; // when sp is not known, its value is still a lower bound
    pm_site site;
    bool is_top;      // interrupted, and not in a call
    bool called_java; // so sp is where the compiler says
    uint32_t depth;   // the frames below this one
} pm_walk_position;

typedef struct {
    const pm_processor *processor;
    pm_sites *sites;
    const pm_unwind_target *target;
    pm_walked_frame *frames;
    pm_stack_view stack;
    uint64_t address_mask; // takes the signature off a return address
    pm_walk_position at;
} pm_walker;

static inline pm_walk_state pm_walker_failure(const pm_walker *walker) {
    return walker->stack.overrun ? PM_WALK_OUT_OF_STACK : PM_WALK_LOST;
}

// Adds the frame at which the walk stands. There must be room.
static inline pm_walked_frame *pm_walker_add_frame(pm_walker *walker) {
    pm_walk_position *at = &walker->at;
    pm_walked_frame *frame = &walker->frames[at->depth++];
    *frame = (pm_walked_frame){.address = at->registers.pc - (at->is_top ? 0 : 1), .bci = -1};
    return frame;
}

// The same for the interpreted frame at `fp`.
void pm_walker_add_interpreted(pm_walker *walker, uint64_t fp, uint64_t method);
// Passes a frame whose last two words, below `end`, are the caller's fp and the return address.
pm_walk_state pm_walker_pass_frame(pm_walker *walker, uint64_t end, uint64_t caller_sp);
// Takes steps on the thread's own stack until one does not go on.
pm_walk_state pm_walker_run(pm_walker *walker);

// From a barrier, through the frames of a virtual thread that are on the heap. If it cannot add
// them all, it adds none and returns the cause.
pm_frozen_cause pm_walker_pass_frozen(pm_walker *walker, const pm_stack_copy *copy);
// From a barrier to the carrier's innermost frame.
pm_walk_state pm_walker_find_carrier(pm_walker *walker);

// For a native frame whose rule needs a register that is not known: finds what it can. Returns
// whether the rule may now apply.
bool pm_walker_recover_registers(pm_walker *walker, const pm_rule *rule);
// For a sampled native frame without a rule or without its link register: moves to the nearest
// caller that the frame records show.
pm_walk_state pm_walker_skip_leaf(pm_walker *walker);
// Moves to the frame that `pc` returns to, whose other registers are set.
pm_walk_state pm_walker_arrive(pm_walker *walker, uint64_t pc);
