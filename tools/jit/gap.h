// The code around an instruction that has no witness, up to the nearest witnesses in control flow.
#pragma once

#include "jit/witnesses.h"

enum { PM_GAP_SIDE_LIMIT = 12 };

typedef struct {
    pm_witness witnesses[PM_GAP_SIDE_LIMIT]; // the nearest first
    uint32_t count;
    bool reaches_end; // the method's entry before, or its return after
    bool is_open;     // some way leads where it could not be followed
} pm_gap_side;

typedef struct {
    pm_gap_side before, after;
    uint32_t size;     // in instructions
    bool is_bare_loop; // the instruction is in a loop that has no witness of its own
    bool is_in_loop;   // a loop with witnesses holds the whole gap
    bool is_level;     // none of its witnesses is in a loop that does not hold the gap
} pm_gap;

// What one compiled method's code and records say.
typedef struct {
    pm_flow_graph graph;
    pm_positions positions;
    pm_witness *witnesses;    // by instruction
    bool *loops_with_witness; // by the loop's head
    bool has_hints;           // else it has records only at safepoints
    bool has_false_hints;
} pm_evidence;

// Starts with the arguments of pm_flow_graph_init. Add the records' positions, and then hear them.
pm_evidence *pm_evidence_new(const pm_machine_code *code, const pm_call_targets *targets);
void pm_evidence_hear(pm_evidence *evidence, const pm_inline_record *records, uint32_t count);
void pm_evidence_free(pm_evidence *evidence);

pm_gap pm_gap_around(const pm_evidence *evidence, uint32_t instruction);
// The innermost scope that holds both sides.
uint32_t pm_gap_scope(const pm_positions *positions, const pm_gap *gap);
