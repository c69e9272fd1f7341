// A method's bytecode, as far as the agent has outlined it (perfmap/outline.h).
#pragma once

#include "base/cursor.h"
#include "perfmap/outline.h"

#include <glib.h>

typedef struct {
    uint32_t bci;
    uint32_t first_target; // its targets end where the next bytecode's begin
    // The innermost loop that holds it, as the places of its first bytecode and past its last.
    // Both are 0 outside loops.
    uint32_t loop_start, loop_end;
    uint8_t kind; // pm_bytecode_kind
} pm_bytecode;

typedef struct {
    pm_bytecode *bytecodes; // `count`, and one more that only ends the targets
    uint32_t *targets;      // places in `bytecodes`
    uint16_t *places;       // by bytecode index
    uint32_t count;
    bool has_calls;
} pm_outline;

// Null when `record` is empty or damaged.
pm_outline *pm_outline_new(pm_cursor record);
void pm_outline_free(pm_outline *outline);

// The place of the bytecode that holds index `bci`, or else of the nearest.
uint32_t pm_outline_find(const pm_outline *outline, int64_t bci);
