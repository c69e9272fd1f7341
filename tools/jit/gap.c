#include "jit/gap.h"

// The search on one side goes no further than this many blocks.
enum { BLOCK_LIMIT = 192 };

// A breadth-first search in one direction. It stays inside `loop`, because what a loop does again
// and again does not come from before it or after it.
typedef struct {
    const pm_evidence *evidence;
    pm_gap_side *side;
    bool forwards;
    uint32_t loop;
    uint32_t blocks[BLOCK_LIMIT], distances[BLOCK_LIMIT];
    uint32_t block_count;
    uint32_t distance; // of the instruction at hand
} gap_search;

static void add_edge(gap_search *search, uint32_t block, pm_witness witness) {
    pm_gap_side *side = search->side;
    for (uint32_t i = 0; i < side->count; i++) {
        if (side->edges[i].position == witness.position) {
            return;
        }
    }
    bool is_level = search->evidence->graph.blocks[block].loop == search->loop;
    side->edges[side->count++] =
        (pm_gap_edge){witness.position, witness.kind, search->distance, is_level};
}

static void add_block(gap_search *search, uint32_t block) {
    if (block == PM_NO_BLOCK || search->block_count == BLOCK_LIMIT ||
        !pm_flow_graph_is_in_loop(&search->evidence->graph, block, search->loop)) {
        return;
    }
    for (uint32_t i = 0; i < search->block_count; i++) {
        if (search->blocks[i] == block) {
            return;
        }
    }
    search->blocks[search->block_count] = block;
    search->distances[search->block_count++] = search->distance;
}

static void leave(gap_search *search, uint32_t number) {
    const pm_flow_graph *graph = &search->evidence->graph;
    const pm_graph_block *block = &graph->blocks[number];
    bool is_end = search->forwards ? graph->instructions[block->last].flow == PM_FLOW_RETURN
                                   : number == 0 && search->loop == PM_NO_BLOCK;
    if (is_end) {
        add_edge(search, number, (pm_witness){0});
    } else if (search->forwards) {
        add_block(search, block->next);
        add_block(search, block->target);
    } else {
        for (uint32_t i = block->first_source; i < block[1].first_source; i++) {
            add_block(search, graph->sources[i]);
        }
    }
}

// From the instruction `index` on, to a witness or out of its block.
static void scan(gap_search *search, uint32_t index) {
    const pm_flow_graph *graph = &search->evidence->graph;
    uint32_t number = graph->instructions[index].block;
    uint32_t last = search->forwards ? graph->blocks[number].last : graph->blocks[number].first;
    for (;; index = search->forwards ? index + 1 : index - 1) {
        pm_witness witness = search->evidence->witnesses[index];
        if (witness.position != 0) {
            add_edge(search, number, witness);
            return;
        }
        search->distance += graph->instructions[index].work != PM_WORK_NOP;
        if (index == last) {
            leave(search, number);
            return;
        }
    }
}

static void search_side(gap_search *search, pm_gap_side *side, uint32_t instruction) {
    search->side = side;
    search->block_count = search->distance = 0;
    scan(search, instruction);
    for (uint32_t i = 0; i < search->block_count && side->count < PM_GAP_SIDE_LIMIT; i++) {
        const pm_graph_block *block = &search->evidence->graph.blocks[search->blocks[i]];
        search->distance = search->distances[i];
        scan(search, search->forwards ? block->first : block->last);
    }
}

pm_gap pm_gap_around(const pm_evidence *evidence, uint32_t instruction) {
    const pm_flow_graph *graph = &evidence->graph;
    pm_gap gap = {0};
    gap_search search; // too large to clear
    search.evidence = evidence;
    search.loop = graph->blocks[graph->instructions[instruction].block].loop;
    while (search.loop != PM_NO_BLOCK && !evidence->loops_with_witness[search.loop]) {
        gap.is_bare_loop = true;
        search.loop = graph->blocks[search.loop].outer_loop;
    }
    gap.is_in_loop = search.loop != PM_NO_BLOCK;
    search.forwards = false;
    search_side(&search, &gap.before, instruction);
    search.forwards = true;
    search_side(&search, &gap.after, instruction);
    return gap;
}

uint32_t pm_gap_edge_scope(const pm_positions *positions, const pm_gap_edge *edge) {
    return edge->position != 0 ? pm_position_at(positions, edge->position)->scope
                               : PM_OUTERMOST_SCOPE;
}

static bool is_tighter(const pm_positions *positions, const pm_crossing *a, const pm_crossing *b) {
    uint32_t depth_a = pm_positions_scope(positions, a->scope)->depth;
    uint32_t depth_b = pm_positions_scope(positions, b->scope)->depth;
    return depth_a != depth_b ? depth_a > depth_b : a->size < b->size;
}

uint32_t pm_gap_crossings(const pm_positions *positions, const pm_gap *gap, pm_crossing *crossings,
                          uint32_t limit) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < gap->before.count * gap->after.count; i++) {
        const pm_gap_edge *before = &gap->before.edges[i / gap->after.count];
        const pm_gap_edge *after = &gap->after.edges[i % gap->after.count];
        pm_crossing added = {.before = *before,
                             .after = *after,
                             .scope = pm_positions_common(positions,
                                                          pm_gap_edge_scope(positions, before),
                                                          pm_gap_edge_scope(positions, after)),
                             .size = before->distance + after->distance,
                             .is_bare_loop = gap->is_bare_loop,
                             .is_in_loop = gap->is_in_loop};
        uint32_t place = count;
        count += count < limit;
        for (; place > 0 && is_tighter(positions, &added, &crossings[place - 1]); place--) {
            if (place < limit) {
                crossings[place] = crossings[place - 1];
            }
        }
        if (place < limit) {
            crossings[place] = added;
        }
    }
    return count;
}
