// Grows a profile's tree and counts from paths of steps.
//
// Most of a stack goes straight into the profile. Its tail, from the first gap or kernel frame on,
// waits in a side tree until the end: a gap needs the evidence of all samples, and kernel symbols
// take long to read.
//
// Until pm_builder_finish, a builder touches only the profile's nodes and counts, so another thread
// may add strings, frames and threads meanwhile.
#pragma once

#include "profile/profile.h"
#include "resolve/meanings.h"
#include "resolve/step.h"

G_BEGIN_DECLS

// Paths come in this many lanes, and each is given by how it differs from its lane's previous one.
enum { PM_LANES = 1024 };

typedef struct {
    uint32_t lane;
    uint32_t kept;  // how many steps of the lane's previous path it starts with
    uint32_t added; // how many follow
} pm_path;

typedef struct pm_builder pm_builder;

// `profile` is borrowed.
pm_builder *pm_builder_new(pm_profile *profile);
void pm_builder_free(pm_builder *builder);

// Locations are defined in the order of their ids. One without frames must be defined again before
// the end, unless it is a gap.
void pm_builder_define(pm_builder *builder, const pm_definition *definition,
                       const uint32_t *frames);
// Returns the stack of a path, given its added steps. A node of the profile is a stack too.
uint32_t pm_builder_place(pm_builder *builder, const pm_path *path, const pm_step_id *steps);
void pm_builder_count(pm_builder *builder, uint32_t stack, uint32_t thread, uint64_t time,
                      uint64_t samples, uint64_t weight);
void pm_builder_drop_counts(pm_builder *builder);

// Moves the tails into the profile. After that, pm_builder_node gives any stack's node.
void pm_builder_finish(pm_builder *builder);
uint32_t pm_builder_node(const pm_builder *builder, uint32_t stack);

G_END_DECLS
