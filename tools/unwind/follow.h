// Finds the rule for an instruction in code that has no unwind tables: HotSpot's stubs, adapters
// and interpreter, and assembly in native libraries.
//
// Such code has too many shapes to list, and they change with every JDK. But it must find its own
// way back. So this follows the instructions forwards, on a model of the machine, up to the one
// that leaves, and sees where the return address has come from.
#pragma once

#include "unwind/facts.h"

G_BEGIN_DECLS

// Remembers rules by the address of the code's bytes, so it must be cleared when any are freed.
typedef struct pm_follower pm_follower;

pm_follower *pm_follower_new(void);
void pm_follower_free(pm_follower *follower);
void pm_follower_clear(pm_follower *follower);

// `code` is a stub, an adapter or the interpreter, and an instruction starts at `offset`.
pm_rule pm_follower_rule(pm_follower *follower, const pm_facts *code, uint32_t offset);

typedef enum { PM_CALL_NONE, PM_CALL_DIRECT, PM_CALL_INDIRECT } pm_call;

// The kind of call instruction that ends at `offset`.
pm_call pm_call_before(const pm_facts *code, uint32_t offset);

G_END_DECLS
