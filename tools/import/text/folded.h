// Reads folded stacks: a line `root;caller;leaf COUNT` for each.
#pragma once

#include "import/text/folded_counts.h"
#include "import/text/lines.h"

typedef struct {
    size_t size; // of the frames
    pm_folded_count count;
} pm_folded_line;

pm_folded_line pm_folded_line_parse(const char *line, size_t size);

// Frames are numbers for pm_folded_frame, root first. The first `shared` of them are those of the
// stack before.
typedef struct {
    const uint32_t *frames;
    size_t depth, shared;
    pm_folded_count count; // not zero
} pm_folded_stack;

typedef struct pm_folded pm_folded;

// Borrows `lines`, where errors and skipped lines are noted.
pm_folded *pm_folded_new(pm_lines *lines);
void pm_folded_free(pm_folded *folded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_folded, pm_folded_free)

// The stack is valid until the next call.
bool pm_folded_next(pm_folded *folded, pm_folded_stack *stack);
// A frame's text, marks included. Each distinct text has the next number from 0.
const char *pm_folded_frame(const pm_folded *folded, uint32_t frame);
