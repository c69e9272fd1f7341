// Hands definitions and samples to a builder on a second thread, in batches and in order. Growing
// the tree is mostly waiting for memory, so it overlaps well with reading and naming. An input that
// does not fill one batch starts no thread.
#pragma once

#include "resolve/builder.h"

G_BEGIN_DECLS

typedef struct pm_builder_thread pm_builder_thread;

// `builder` is borrowed, and the caller must leave it alone until the thread is joined.
pm_builder_thread *pm_builder_thread_new(pm_builder *builder);
// Returns once the builder has had every item, and frees `thread`, which may be null.
void pm_builder_thread_join(pm_builder_thread *thread);

void pm_builder_thread_define(pm_builder_thread *thread, const pm_definition *definition,
                              const uint32_t *frames);
void pm_builder_thread_add(pm_builder_thread *thread, const pm_counted_path *sample,
                           const pm_step_id *steps);

G_END_DECLS
