// Finds the rule for an instruction in code that has no unwind tables: HotSpot's stubs, adapters
// and interpreter, and assembly in native libraries.
//
// Such code has too many shapes to list, and they change with every JDK. But it must find its own
// way back. So this follows the instructions forwards, on a model of the machine, up to the one
// that leaves, and sees where the return address has come from.
#pragma once

#include "base/table.h"
#include "unwind/facts.h"

G_BEGIN_DECLS

// Remembers rules by the address of the code's bytes, so it must be cleared when any are freed.
// All zero is an empty one.
typedef struct {
    pm_table known; // the address of an instruction's bytes, to its place in `rules` plus one
    GArray *rules;
} pm_follower;

void pm_follower_clear(pm_follower *follower);

// `code` is a stub, an adapter or the interpreter, and an instruction starts at `offset`.
pm_rule pm_follower_rule(pm_follower *follower, const pm_facts *code, uint32_t offset);

G_END_DECLS
