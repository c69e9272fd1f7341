// Reads the unwind facts that the agent wrote for a piece of code (perfmap/unwind.h).
#pragma once

#include "disasm/disasm.h"
#include "jit/jit.h"
#include "perfmap/unwind.h"
#include "unwind/rule.h"

G_BEGIN_DECLS

typedef struct pm_processor pm_processor;

typedef struct {
    const pm_processor *processor; // null when `kind` is 0
    pm_facts_kind kind;            // 0 when the code has no facts, or damaged ones
    uint32_t frame_size;           // in bytes
    // Of a method:
    pm_phase phase;      // a moved frame is given as a larger body
    pm_phase next_phase; // PM_PHASE_NO_FRAME when there is none
    uint32_t next_offset;
    bool links;            // fp points at the whole frame
    bool is_deopt_handler; // so the frame's real address is `original_pc` bytes above sp
    uint32_t original_pc;
    // Of any other code, its bytes; they belong to the pm_code.
    pm_machine_code code;
} pm_facts;

// The facts that hold at `offset` in `code`.
pm_facts pm_facts_at(const pm_code *code, uint32_t offset);
// The rule for a compiled method in its phase.
pm_rule pm_facts_rule(const pm_facts *facts);

G_END_DECLS
