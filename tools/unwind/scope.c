// HotSpot's inline table gives each instruction the scope of the next one that has an entry. In
// code compiled before the agent came, only safepoints have one, and the next may lie beyond a
// return, in a part of the method to which this instruction does not lead. Where the journal has
// the code's instructions, pm_jit_frames follows their control flow and needs no guess from here.
#include "unwind/facts.h"
#include "unwind/unwind.h"

// Further from an epilogue, the same scope is more likely a loop that is really in it.
enum { NEAR_EXIT = 24 };

static pm_java_frame innermost_at(pm_jit *jit, const pm_code *code, uint32_t offset,
                                  size_t *depth) {
    const pm_java_frame *frames = pm_jit_frames(jit, code, offset, depth);
    return frames[*depth - 1];
}

bool pm_is_in_outermost_method(pm_jit *jit, const pm_code *code, uint32_t offset) {
    pm_facts facts = pm_facts_at(code, offset);
    if (facts.kind != PM_FACTS_METHOD || facts.phase != PM_PHASE_BODY) {
        return facts.kind == PM_FACTS_METHOD;
    }
    if (code->is_checked || facts.next_phase != PM_PHASE_LINKED ||
        facts.next_offset - offset > NEAR_EXIT) {
        return false;
    }
    size_t depth = 0;
    size_t depth_at_exit = 0;
    pm_java_frame here = innermost_at(jit, code, offset, &depth);
    pm_java_frame exit = innermost_at(jit, code, facts.next_offset, &depth_at_exit);
    return depth == depth_at_exit && here.method == exit.method && here.line == exit.line;
}
