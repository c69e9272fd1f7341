// The code around an instruction that has no witness, up to the nearest witnesses in control flow.
#pragma once

#include "jit/evidence.h"

enum { PM_GAP_SIDE_LIMIT = 6 };

// A witness on one side of a gap.
typedef struct {
    uint32_t position; // 0 for the method's entry before the gap, and for its return after it
    pm_witness_kind kind;
    uint32_t distance; // in instructions
    bool is_level;     // it is in no loop that does not hold the gap
} pm_gap_edge;

typedef struct {
    pm_gap_edge edges[PM_GAP_SIDE_LIMIT]; // the nearest first
    uint32_t count;
} pm_gap_side;

typedef struct {
    pm_gap_side before, after;
    bool is_bare_loop; // the instruction is in a loop that has no witness of its own
    bool is_in_loop;   // a loop with witnesses holds the whole gap
} pm_gap;

// One way through a gap. The instruction lies on every such way, so each bounds it by itself.
typedef struct {
    pm_gap_edge before, after;
    uint32_t scope; // the innermost that holds both
    uint32_t size;  // in instructions
    bool is_bare_loop, is_in_loop;
} pm_crossing;

pm_gap pm_gap_around(const pm_evidence *evidence, uint32_t instruction);
// Fills `crossings` with at most `limit` ways through, the tightest first, and returns their count.
uint32_t pm_gap_crossings(const pm_positions *positions, const pm_gap *gap, pm_crossing *crossings,
                          uint32_t limit);
// The scope of an edge's position; the outermost for the method's entry and return.
uint32_t pm_gap_edge_scope(const pm_positions *positions, const pm_gap_edge *edge);
