// The bytecode that can run between the witnesses at the two ends of a way through a gap. The gap's
// code was made from it.
#pragma once

#include "jit/gap.h"

typedef struct {
    uint32_t scope;
    const pm_bytecode *bytecode;
    bool hides_callee; // a call that no record shows: an intrinsic, or a method that is all inlined
    bool has_slow_path; // it is an intrinsic that calls the method when it must
} pm_passage_step;

// An array of pm_passage_step, which the caller frees. It is empty when no way leads across.
GArray *pm_passage_find(const pm_positions *positions, const pm_crossing *crossing);
