// Finds how much of a compiled method's frame exists at each instruction (perfmap/unwind.h). Only
// the two files named after processors read instructions.
#pragma once

#include "hotspot/unwind_facts.h"
#include "perfmap/unwind.h"

enum {
    PM_FRAME_WORD = 8,
    PM_MAX_BEFORE_FRAME = 256, // bytes of receiver check, initialisation barrier and stack bangs
};

typedef struct {
    const pm_method_shape *shape;
    uint32_t below_fp; // bytes of the frame below the saved frame pointer
    bool links;        // the frame pointer points at the frame
    pm_hotspot_code *out;
    uint32_t last_mark;
} pm_phases;

typedef struct {
    uint32_t offsets[4]; // where each phase begins
    pm_phase phases[4];
    size_t count;
} pm_prologue;

struct pm_code_reader {
    uint32_t kind_flag; // added to each pm_facts_kind
    // Whether a prologue starts at `at`. If so, this adds its phases and sets `links`.
    bool (*match_prologue)(pm_phases *phases, uint32_t at, pm_prologue *prologue);
    // Marks the epilogues, and other moves of the stack pointer, in a part of the method's body.
    void (*mark_body)(pm_phases *phases, uint32_t from, uint32_t until);
};

static inline void pm_prologue_add(pm_prologue *prologue, uint32_t offset, pm_phase phase) {
    prologue->offsets[prologue->count] = offset;
    prologue->phases[prologue->count++] = phase;
}

// A mark before the last one is dropped.
void pm_phases_mark(pm_phases *phases, uint32_t offset, pm_phase phase);
// Marks a whole frame with the stack pointer `distance` bytes below it.
void pm_phases_mark_moved(pm_phases *phases, uint32_t offset, uint32_t distance);
// Whether the facts have room for three more marks in the body.
bool pm_phases_have_room(const pm_phases *phases);
