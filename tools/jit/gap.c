#include "jit/gap.h"

// A gap with more blocks on one side than this is left open.
enum { BLOCK_LIMIT = 96 };

pm_evidence *pm_evidence_new(const pm_machine_code *code, const pm_call_targets *targets) {
    pm_evidence *evidence = g_new0(pm_evidence, 1);
    pm_flow_graph_init(&evidence->graph, code, targets);
    pm_positions_init(&evidence->positions);
    return evidence;
}

void pm_evidence_hear(pm_evidence *evidence, const pm_inline_record *records, uint32_t count) {
    const pm_flow_graph *graph = &evidence->graph;
    evidence->witnesses = pm_witnesses_find(graph, &evidence->positions, records, count);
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

// A breadth-first search in one direction. It stays inside `loop`, because what a loop does again
// and again does not come from before it or after it.
typedef struct {
    const pm_evidence *evidence;
    pm_gap *gap;
    pm_gap_side *side;
    bool forwards;
    uint32_t loop;
    uint32_t blocks[BLOCK_LIMIT];
    uint32_t block_count;
} gap_search;

static void add_witness(gap_search *search, uint32_t block, pm_witness witness) {
    pm_gap_side *side = search->side;
    search->gap->is_level &= search->evidence->graph.blocks[block].loop == search->loop;
    for (uint32_t i = 0; i < side->count; i++) {
        if (side->witnesses[i].position == witness.position) {
            side->witnesses[i].kind = MIN(side->witnesses[i].kind, witness.kind);
            return;
        }
    }
    if (side->count == PM_GAP_SIDE_LIMIT) {
        side->is_open = true;
    } else {
        side->witnesses[side->count++] = witness;
    }
}

static void add_block(gap_search *search, uint32_t block) {
    if (block == PM_NO_BLOCK ||
        !pm_flow_graph_is_in_loop(&search->evidence->graph, block, search->loop)) {
        return;
    }
    for (uint32_t i = 0; i < search->block_count; i++) {
        if (search->blocks[i] == block) {
            return;
        }
    }
    if (search->block_count == BLOCK_LIMIT) {
        search->side->is_open = true;
    } else {
        search->blocks[search->block_count++] = block;
    }
}

static void leave_forwards(gap_search *search, const pm_graph_block *block) {
    search->side->reaches_end |=
        search->evidence->graph.instructions[block->last].flow == PM_FLOW_RETURN;
    search->side->is_open |= block->jumps_by_table;
    add_block(search, block->next);
    add_block(search, block->target);
}

// A block that nothing leads to is a case of a switch, an exception handler, or padding.
static void leave_backwards(gap_search *search, const pm_graph_block *block) {
    const pm_flow_graph *graph = &search->evidence->graph;
    if (block == graph->blocks) {
        search->side->reaches_end |= search->loop == PM_NO_BLOCK;
    } else if (block->first_source == block[1].first_source) {
        search->side->is_open |= graph->instructions[block->last].work != PM_WORK_NOP;
    }
    for (uint32_t i = block->first_source; i < block[1].first_source; i++) {
        add_block(search, graph->sources[i]);
    }
}

// From the instruction `index` on, to a witness or out of its block.
static void scan(gap_search *search, uint32_t index) {
    const pm_flow_graph *graph = &search->evidence->graph;
    uint32_t number = graph->instructions[index].block;
    const pm_graph_block *block = &graph->blocks[number];
    for (;; index = search->forwards ? index + 1 : index - 1) {
        pm_witness witness = search->evidence->witnesses[index];
        if (witness.position != 0) {
            add_witness(search, number, witness);
            return;
        }
        search->gap->size += graph->instructions[index].work != PM_WORK_NOP;
        if (index == (search->forwards ? block->last : block->first)) {
            break;
        }
    }
    if (search->forwards) {
        leave_forwards(search, block);
    } else {
        leave_backwards(search, block);
    }
}

static void search_side(gap_search *search, uint32_t instruction) {
    search->block_count = 0;
    scan(search, instruction);
    for (uint32_t i = 0; i < search->block_count; i++) {
        const pm_graph_block *block = &search->evidence->graph.blocks[search->blocks[i]];
        scan(search, search->forwards ? block->first : block->last);
    }
}

pm_gap pm_gap_around(const pm_evidence *evidence, uint32_t instruction) {
    const pm_flow_graph *graph = &evidence->graph;
    pm_gap gap = {.is_level = true};
    uint32_t loop = graph->blocks[graph->instructions[instruction].block].loop;
    while (loop != PM_NO_BLOCK && !evidence->loops_with_witness[loop]) {
        gap.is_bare_loop = true;
        loop = graph->blocks[loop].outer_loop;
    }
    gap.is_in_loop = loop != PM_NO_BLOCK;
    gap_search search = {.evidence = evidence, .gap = &gap, .side = &gap.before, .loop = loop};
    search_side(&search, instruction);
    search.side = &gap.after;
    search.forwards = true;
    search_side(&search, instruction);
    return gap;
}

static uint32_t widen(const pm_positions *positions, uint32_t scope, const pm_gap_side *side) {
    for (uint32_t i = 0; i < side->count; i++) {
        scope = pm_scope_common(positions, scope,
                                pm_position_at(positions, side->witnesses[i].position)->scope);
    }
    return side->reaches_end ? PM_OUTERMOST_SCOPE : scope;
}

uint32_t pm_gap_scope(const pm_positions *positions, const pm_gap *gap) {
    uint32_t scope = widen(positions, widen(positions, 0, &gap->before), &gap->after);
    return scope != 0 ? scope : PM_OUTERMOST_SCOPE;
}
