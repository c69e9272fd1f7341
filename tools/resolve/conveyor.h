// Hands definitions and samples to a builder on a second thread, in batches and in order. Growing
// the tree is mostly waiting for memory, so it overlaps well with reading and naming. An input that
// does not fill one batch starts no thread.
#pragma once

#include "resolve/builder.h"

G_BEGIN_DECLS

typedef struct {
    pm_path path;
    uint32_t thread;
    uint64_t time, weight;
} pm_counted_path;

typedef struct pm_conveyor pm_conveyor;

// `builder` is borrowed. The caller may use it only between pm_conveyor_drain and the next item.
pm_conveyor *pm_conveyor_new(pm_builder *builder);
void pm_conveyor_free(pm_conveyor *conveyor);

void pm_conveyor_define(pm_conveyor *conveyor, const pm_definition *definition,
                        const uint32_t *frames);
// One sample.
void pm_conveyor_count(pm_conveyor *conveyor, const pm_counted_path *sample,
                       const pm_step_id *steps);
// Returns once the builder has had every item.
void pm_conveyor_drain(pm_conveyor *conveyor);

G_END_DECLS
