// What one compiled method's code and records say, for the verdict on each of its instructions.
#pragma once

#include "jit/witnesses.h"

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
void pm_evidence_hear(pm_evidence *evidence, const pm_inline_record *records, uint32_t count,
                      pm_cursor null_checks);
void pm_evidence_free(pm_evidence *evidence);
