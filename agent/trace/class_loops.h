// The loops of a method's bytecode.
#pragma once

#include "class_bytes.h"

enum { PM_MAX_LOOPS = 63 };

// Sets of loops are masks, with a bit for each. The last bit stands for all that have no room, and
// no instruction is inside of it.
typedef struct {
    pm_class_reader code; // borrowed
    struct {
        uint32_t first, last; // the offsets of its head and of its last jump there
    } loops[PM_MAX_LOOPS];
    unsigned count;
    bool has_more;
    bool returns; // there is a return instruction
} pm_loops;

void pm_loops_find(pm_loops *found, const uint8_t *code, size_t size);
// The loops that the instruction at `offset` is a part of.
uint64_t pm_loops_around(const pm_loops *found, uint32_t offset);
// The same, and the loops that have an equal instruction: a call of the same method, say.
uint64_t pm_loops_repeating(const pm_loops *found, uint32_t offset);
// The loops that a frame at `offset` may still get to, those around it included.
uint64_t pm_loops_ahead(const pm_loops *found, uint32_t offset);
