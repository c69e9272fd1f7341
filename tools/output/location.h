// Locations, as pprof and OTLP have them: one for each physical frame, with what is inlined in it.
// A writer interns them as paths of labels in a tree.
#pragma once

#include "profile/stacks.h"

G_BEGIN_DECLS

// Whether `step` belongs to the location that is the node `chain` of `chains` so far.
static inline bool pm_location_continues(const pm_labels *labels, const pm_tree *chains,
                                         uint32_t chain, pm_step step) {
    if (step.kind != PM_FRAME_INLINED || chain == PM_ROOT) {
        return false;
    }
    // Nothing is inlined in a process, a thread or `[truncated]`.
    const pm_label *caller = &labels->items[pm_tree_node(chains, chain).frame];
    return caller->kind > PM_FRAME_THREAD &&
           (caller->mark != PM_MARK_NONE || pm_labels_string(labels, caller->name)[0] != '[');
}

// The binary's path, or `[java]`, `[kernel]`, `[label]` or `[other]`.
const char *pm_location_module(const pm_labels *labels, const pm_label *label);
// The name, with its mark where the report's `style` keeps tiers apart. The caller frees it.
char *pm_location_function(const pm_labels *labels, const pm_label *label, unsigned style);

G_END_DECLS
