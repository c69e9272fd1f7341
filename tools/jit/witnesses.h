// Which of HotSpot's records can be believed. A record speaks for one instruction: the one that
// ends at its offset, or the safepoint poll that starts there. HotSpot merely lets it stand for the
// instructions before that too.
#pragma once

#include "jit/flow_graph.h"
#include "jit/positions.h"

typedef struct {
    uint32_t end; // an offset in the code
    uint32_t position;
} pm_inline_record;

typedef enum {
    PM_WITNESS_NONE,
    PM_WITNESS_REFUTED, // a hint that is not believed
    PM_WITNESS_HINT,
    PM_WITNESS_CHECK,  // a poll, a trap, or the branch to a trap or a slow path
    PM_WITNESS_ACCESS, // that also checks for null
    PM_WITNESS_CALL,
} pm_witness_kind;

// What is known of one instruction by itself.
typedef struct {
    uint32_t position : 29; // 0 for none and for a refuted one
    uint32_t kind : 3;      // pm_witness_kind
} pm_witness;

// One witness for each instruction; the caller frees them. `records` are in order, and
// `null_checks` are as in the journal. This also marks
// the positions that are called.
pm_witness *pm_witnesses_find(const pm_flow_graph *graph, pm_positions *positions,
                              const pm_inline_record *records, uint32_t count,
                              pm_cursor null_checks);
