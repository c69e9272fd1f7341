#include "jit/flow_graph.h"

enum { NO_TARGET = PM_GRAPH_SIZE_LIMIT };

// Loops inside more loops than this count as part of those, which bounds every walk outwards.
enum { NESTING_LIMIT = 32 };
enum { INDEX_STRIDE = 16, USUAL_INSTRUCTION_SIZE = 4 };

void pm_flow_graph_clear(pm_flow_graph *graph) {
    g_free(graph->instructions);
    g_free(graph->blocks);
    g_free(graph->sources);
    g_free(graph->index);
}

uint32_t pm_flow_graph_find(const pm_flow_graph *graph, uint32_t offset) {
    offset = MIN(offset, graph->size - 1);
    uint32_t found = graph->index[offset / INDEX_STRIDE];
    while (graph->instructions[found].end <= offset) {
        found++;
    }
    return found;
}

bool pm_flow_graph_is_in_loop(const pm_flow_graph *graph, uint32_t block, uint32_t loop) {
    uint32_t around = graph->blocks[block].loop;
    for (unsigned i = 0; i < NESTING_LIMIT && around != loop && around != PM_NO_BLOCK; i++) {
        around = graph->blocks[around].outer_loop;
    }
    return around == loop || loop == PM_NO_BLOCK;
}

static uint32_t target_of(const pm_machine_code *code, const pm_instruction *instruction) {
    bool jumps = instruction->flow == PM_FLOW_BRANCH || instruction->flow == PM_FLOW_JUMP;
    bool is_inside = instruction->target >= 0 && instruction->target < code->size;
    return jumps && instruction->is_direct && is_inside ? (uint32_t)instruction->target : NO_TARGET;
}

// HotSpot calls Java methods and safepoints directly, and C functions through a register.
bool pm_call_is_leaf(const pm_instruction *call, const pm_call_targets *targets) {
    for (uint32_t i = 0; call->is_direct && i < targets->leaf_count; i++) {
        if (call->target >= targets->leaves[i].start && call->target < targets->leaves[i].end) {
            return true;
        }
    }
    return !call->is_direct;
}

// Until the blocks are made, an instruction's `block` holds its target. `starts_block` is by
// offset.
static void decode(pm_flow_graph *graph, const pm_machine_code *code,
                   const pm_call_targets *targets, bool *starts_block) {
    uint32_t capacity = code->size / USUAL_INSTRUCTION_SIZE + 1;
    pm_graph_instruction *instructions = g_new(pm_graph_instruction, capacity);
    graph->index = g_new(uint32_t, code->size / INDEX_STRIDE + 1);
    uint32_t count = 0;
    for (uint32_t offset = 0; offset < code->size;) {
        if (count == capacity) {
            capacity *= 2;
            instructions = g_renew(pm_graph_instruction, instructions, capacity);
        }
        pm_instruction decoded;
        if (!pm_disasm_decode(code, offset, &decoded)) {
            decoded = (pm_instruction){.flow = PM_FLOW_TRAP, .length = 1};
        }
        // No instruction is as long as the stride.
        if ((offset + INDEX_STRIDE - 1) % INDEX_STRIDE + decoded.length >= INDEX_STRIDE) {
            graph->index[(offset + INDEX_STRIDE - 1) / INDEX_STRIDE] = count;
        }
        offset += decoded.length;
        uint32_t target = target_of(code, &decoded);
        bool is_call = decoded.flow == PM_FLOW_CALL;
        bool deoptimises = is_call && decoded.is_direct && decoded.target == targets->trap;
        instructions[count++] =
            (pm_graph_instruction){offset,
                                   target,
                                   decoded.flow,
                                   decoded.work,
                                   is_call && pm_call_is_leaf(&decoded, targets),
                                   deoptimises};
        starts_block[offset] |= deoptimises || (decoded.flow != PM_FLOW_NEXT && !is_call);
        if (target < code->size) {
            starts_block[target] = true;
        }
    }
    graph->instructions = g_renew(pm_graph_instruction, instructions, count);
    graph->instruction_count = count;
}

static bool goes_on(const pm_graph_instruction *instruction) {
    return instruction->flow == PM_FLOW_NEXT || instruction->flow == PM_FLOW_BRANCH ||
           (instruction->flow == PM_FLOW_CALL && !instruction->deoptimises);
}

static void make_blocks(pm_flow_graph *graph, const bool *starts_block) {
    uint32_t starts = 1;
    for (uint32_t i = 0; i < graph->instruction_count; i++) {
        starts += starts_block[graph->instructions[i].end];
    }
    graph->blocks = g_new(pm_graph_block, starts + 1);
    uint32_t first = 0;
    for (uint32_t i = 0; i < graph->instruction_count; i++) {
        pm_graph_instruction *instruction = &graph->instructions[i];
        uint32_t target = instruction->block;
        uint32_t block = instruction->block = graph->block_count;
        bool is_last = i + 1 == graph->instruction_count;
        if (is_last || starts_block[instruction->end]) {
            graph->blocks[graph->block_count++] =
                (pm_graph_block){.first = first,
                                 .last = i,
                                 .next = !is_last && goes_on(instruction) ? block + 1 : PM_NO_BLOCK,
                                 .target = target,
                                 .loop = PM_NO_BLOCK,
                                 .outer_loop = PM_NO_BLOCK};
            first = i + 1;
        }
    }
    graph->blocks[graph->block_count] = (pm_graph_block){0};
    for (pm_graph_block *block = graph->blocks; block < graph->blocks + graph->block_count;
         block++) {
        block->target = block->target != NO_TARGET
                            ? graph->instructions[pm_flow_graph_find(graph, block->target)].block
                            : PM_NO_BLOCK;
    }
}

static uint32_t successor(const pm_graph_block *block, unsigned which) {
    return which == 0 ? block->next : block->target;
}

static void link_sources(pm_flow_graph *graph) {
    pm_graph_block *blocks = graph->blocks;
    for (uint32_t edge = 0; edge < 2 * graph->block_count; edge++) {
        uint32_t to = successor(&blocks[edge / 2], edge % 2);
        if (to != PM_NO_BLOCK) {
            blocks[to].first_source++;
        }
    }
    for (uint32_t i = 1; i <= graph->block_count; i++) {
        blocks[i].first_source += blocks[i - 1].first_source;
    }
    graph->sources = g_new(uint32_t, blocks[graph->block_count].first_source);
    for (uint32_t edge = 0; edge < 2 * graph->block_count; edge++) {
        uint32_t to = successor(&blocks[edge / 2], edge % 2);
        if (to != PM_NO_BLOCK) {
            graph->sources[--blocks[to].first_source] = edge / 2;
        }
    }
}

// A depth-first search. Block b lies below block a when a's numbers enclose b's.
typedef struct {
    uint32_t entered, left; // from 1
    uint32_t stand_in;      // towards the head of the outermost loop found around it, or itself
    uint8_t tried;          // successors
} visit;

typedef struct {
    pm_flow_graph *graph;
    visit *visits;
    uint32_t *order; // in which the blocks were entered
    uint32_t *stack;
    uint32_t count;
} loop_search;

static void search_from(loop_search *search, uint32_t root) {
    uint32_t depth = 0;
    for (uint32_t block = root; block == root || depth > 0;) {
        if (block != PM_NO_BLOCK && search->visits[block].entered == 0) {
            search->order[search->count++] = search->stack[depth++] = block;
            search->visits[block] = (visit){.entered = search->count, .stand_in = block};
        }
        if (depth == 0) {
            return;
        }
        uint32_t top = search->stack[depth - 1];
        visit *at = &search->visits[top];
        block = at->tried < 2 ? successor(&search->graph->blocks[top], at->tried) : PM_NO_BLOCK;
        if (at->tried++ == 2) {
            at->left = search->count;
            depth--;
        }
    }
}

static uint32_t stand_in_of(visit *visits, uint32_t block) {
    while (visits[block].stand_in != block) {
        block = visits[block].stand_in = visits[visits[block].stand_in].stand_in;
    }
    return block;
}

// Gathers, backwards, the blocks below `head` that lead to it. Inner loops have been gathered.
static void gather_loop(loop_search *search, uint32_t head) {
    pm_graph_block *blocks = search->graph->blocks;
    visit *visits = search->visits;
    uint32_t depth = 0;
    search->stack[depth++] = head;
    while (depth > 0) {
        const pm_graph_block *block = &blocks[search->stack[--depth]];
        for (uint32_t i = block->first_source; i < block[1].first_source; i++) {
            uint32_t source = stand_in_of(visits, search->graph->sources[i]);
            if (visits[source].entered < visits[head].entered ||
                visits[source].entered > visits[head].left) {
                continue;
            }
            blocks[head].loop = head;
            if (source != head) {
                *(blocks[source].loop == source ? &blocks[source].outer_loop
                                                : &blocks[source].loop) = head;
                visits[source].stand_in = head;
                search->stack[depth++] = source;
            }
        }
    }
}

static void find_loops(pm_flow_graph *graph) {
    g_autofree visit *visits = g_new0(visit, graph->block_count);
    g_autofree uint32_t *order = g_new(uint32_t, graph->block_count);
    g_autofree uint32_t *stack = g_new(uint32_t, graph->block_count);
    loop_search search = {graph, visits, order, stack, 0};
    for (uint32_t root = 0; root < graph->block_count; root++) {
        search_from(&search, root);
    }
    while (search.count > 0) {
        gather_loop(&search, order[--search.count]);
    }
}

void pm_flow_graph_init(pm_flow_graph *graph, const pm_machine_code *code,
                        const pm_call_targets *targets) {
    g_assert(code->size > 0);
    *graph = (pm_flow_graph){.size = code->size};
    g_autofree bool *starts_block = g_new0(bool, (size_t)code->size + 1);
    decode(graph, code, targets, starts_block);
    make_blocks(graph, starts_block);
    link_sources(graph);
    find_loops(graph);
}
