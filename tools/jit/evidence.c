#include "jit/evidence.h"

pm_evidence *pm_evidence_new(const pm_machine_code *code, const pm_call_targets *targets) {
    pm_evidence *evidence = g_new0(pm_evidence, 1);
    pm_flow_graph_init(&evidence->graph, code, targets);
    pm_positions_init(&evidence->positions);
    return evidence;
}

void pm_evidence_hear(pm_evidence *evidence, const pm_inline_record *records, uint32_t count,
                      pm_cursor null_checks) {
    const pm_flow_graph *graph = &evidence->graph;
    evidence->witnesses =
        pm_witnesses_find(graph, &evidence->positions, records, count, null_checks);
    evidence->loops_with_witness = g_new0(bool, graph->block_count);
    uint32_t hints = 0;
    for (uint32_t i = 0; i < graph->instruction_count; i++) {
        pm_witness_kind kind = evidence->witnesses[i].kind;
        evidence->has_false_hints |= kind == PM_WITNESS_REFUTED;
        hints += kind == PM_WITNESS_HINT || kind == PM_WITNESS_REFUTED;
        if (evidence->witnesses[i].position == 0) {
            continue;
        }
        uint32_t loop = graph->blocks[graph->instructions[i].block].loop;
        for (; loop != PM_NO_BLOCK && !evidence->loops_with_witness[loop];
             loop = graph->blocks[loop].outer_loop) {
            evidence->loops_with_witness[loop] = true;
        }
    }
    evidence->has_hints = hints > 0;
    pm_table_clear(&evidence->positions.scopes_by_call); // no more are added
}

void pm_evidence_free(pm_evidence *evidence) {
    if (evidence != NULL) {
        pm_flow_graph_clear(&evidence->graph);
        pm_positions_clear(&evidence->positions);
        g_free(evidence->witnesses);
        g_free(evidence->loops_with_witness);
        g_free(evidence);
    }
}
