// Restores the callers that frame-pointer chains skip.
//
// A sample in a prologue, an epilogue or a frameless function goes straight from that function to
// the call site in its caller's caller. When the other samples show one function being called from
// that site, it is the missing one. Otherwise the gap is shown as `[unknown caller]`.
#pragma once

#include "resolve/names.h"
#include "resolve/stacks.h"

G_BEGIN_DECLS

typedef struct pm_callers pm_callers;

// Learns from the nodes that are `used` (non-zero, by node). All arguments are borrowed.
pm_callers *pm_callers_new(pm_profile *profile, const pm_stacks *stacks, pm_names *names,
                           const uint8_t *used);
void pm_callers_free(pm_callers *callers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_callers, pm_callers_free)

// Adds below the profile's node `parent` whatever lies between the call site and `node`, a child of
// a gap in the stacks' tree. Returns the profile's node for the last of it.
uint32_t pm_callers_fill(pm_callers *callers, uint32_t parent, uint32_t node);

G_END_DECLS
