// Names places and grows the tree on a second thread, from batches and in order, so the result does
// not depend on the number of CPUs. That is about as much work as reading and locating. An input
// that does not fill one batch starts no thread.
#pragma once

#include "resolve/builder.h"
#include "resolve/place.h"

G_BEGIN_DECLS

typedef struct pm_builder_thread pm_builder_thread;

// `profile` is borrowed. Until the thread is finished, the caller may add only notes to it.
pm_builder_thread *pm_builder_thread_new(pm_profile *profile);
void pm_builder_thread_free(pm_builder_thread *thread);

// Returns a ticket for pm_builder_thread_await.
size_t pm_builder_thread_define(pm_builder_thread *thread, const pm_place *place);
// In place of its thread, the sample has its owner's location, or 0.
void pm_builder_thread_add(pm_builder_thread *thread, const pm_counted_path *sample,
                           const pm_step_id *steps);
// Returns once the place with this ticket has been named, and all before it. SIZE_MAX is the last.
void pm_builder_thread_await(pm_builder_thread *thread, size_t ticket);
// Returns once the profile has every stack. After that the thread can only be freed.
void pm_builder_thread_finish(pm_builder_thread *thread);

G_END_DECLS
