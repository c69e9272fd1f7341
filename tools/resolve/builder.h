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
#include "resolve/location_table.h"
#include "resolve/step.h"

G_BEGIN_DECLS

// Each thread's paths use one of this many slots, and are given by how they differ from the
// previous path in that slot.
enum { PM_SLOTS = 1024 };

typedef struct {
    uint16_t slot;
    bool chained;   // it comes from a frame-pointer chain, so its calls are evidence: see callers.h
    uint32_t kept;  // how many steps of the previous path it starts with
    uint32_t added; // how many follow
} pm_path;

typedef struct {
    pm_path path;
    pm_step_id owner; // the step that stands for its thread, or 0
    uint16_t event;
    uint8_t state;
    uint64_t time, samples, weight;
} pm_counted_path;

typedef struct pm_builder pm_builder;

// `profile` is borrowed.
pm_builder *pm_builder_new(pm_profile *profile);
void pm_builder_free(pm_builder *builder);

// Locations are defined in the order of their ids. One without frames must be defined again before
// the end, unless it is a gap.
void pm_builder_define(pm_builder *builder, const pm_definition *definition,
                       const uint32_t *frames);
// Counts a sample, given the added steps of its path.
void pm_builder_add(pm_builder *builder, const pm_counted_path *sample, const pm_step_id *steps);
// Moves the tails into the profile.
void pm_builder_finish(pm_builder *builder);

G_END_DECLS
