// The instructions of a compiled method, its basic blocks and its loops, on any processor.
#pragma once

#include "disasm/disasm.h"

#define PM_NO_BLOCK UINT32_MAX

// Where the stubs lie that tell what a call is, as offsets from the code's start.
enum { PM_LEAF_AREA_LIMIT = 8 };
typedef struct {
    int64_t trap;
    struct {
        int64_t start, end;
    } leaves[PM_LEAF_AREA_LIMIT];
    uint32_t leaf_count;
} pm_call_targets;

// Whether a call is of a stub or a C function, with no safepoint.
bool pm_call_is_leaf(const pm_instruction *call, const pm_call_targets *targets);

// No compiler of HotSpot makes a larger method, and offsets in one fit the fields below.
enum { PM_GRAPH_SIZE_LIMIT = 4 << 20 };

// Every sampled method keeps its instructions, so they are small.
typedef struct {
    uint32_t end; // the offset past it
    uint32_t block : 24;
    uint32_t flow : 3; // pm_flow
    uint32_t work : 3; // pm_work
    uint32_t calls_leaf : 1;
    uint32_t deoptimises : 1; // a call that leaves the code for good: an uncommon trap
} pm_graph_instruction;

typedef struct {
    uint32_t first, last;  // instructions
    uint32_t next, target; // the blocks that it falls into and jumps to, or PM_NO_BLOCK
    uint32_t first_source; // its sources end where the next block's begin
    uint32_t loop;         // the head of the innermost loop that holds it, or PM_NO_BLOCK
    uint32_t outer_loop;   // of a head: the loop around its own, or PM_NO_BLOCK
} pm_graph_block;

typedef struct {
    pm_graph_instruction *instructions;
    pm_graph_block *blocks; // `block_count`, and one more that only ends the sources
    uint32_t *sources;      // the blocks that lead to a block
    uint32_t *index;        // for every few bytes of the code, the instruction that holds the first
    uint32_t size, instruction_count, block_count;
} pm_flow_graph;

// `code` is not empty, and within the limit. What cannot be decoded counts as one-byte traps.
void pm_flow_graph_init(pm_flow_graph *graph, const pm_machine_code *code,
                        const pm_call_targets *targets);
void pm_flow_graph_clear(pm_flow_graph *graph);

// The instruction that holds `offset`, or else the last.
uint32_t pm_flow_graph_find(const pm_flow_graph *graph, uint32_t offset);
// Whether a block lies in the loop with this head. Every block lies in PM_NO_BLOCK.
bool pm_flow_graph_is_in_loop(const pm_flow_graph *graph, uint32_t block, uint32_t loop);
