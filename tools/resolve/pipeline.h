// Names places on a second thread, and grows the tree on a third. Both work through batches in
// order, so the result does not depend on the number of CPUs. An input that does not fill one batch
// starts no thread.
#pragma once

#include "resolve/builder.h"
#include "resolve/place.h"

G_BEGIN_DECLS

typedef struct pm_pipeline pm_pipeline;

// `profile` is borrowed. Until the pipeline is finished, the caller may add only notes to it.
pm_pipeline *pm_pipeline_new(pm_profile *profile);
void pm_pipeline_free(pm_pipeline *pipeline);

// Returns a ticket for pm_pipeline_await. The definition may overtake the samples that were added
// since the last such wait.
size_t pm_pipeline_define(pm_pipeline *pipeline, const pm_place *place);
void pm_pipeline_add(pm_pipeline *pipeline, const pm_counted_path *sample, const pm_step_id *steps);
// Returns once the place with this ticket has been named, and all before it. SIZE_MAX is the last.
void pm_pipeline_await(pm_pipeline *pipeline, size_t ticket);
// Returns once the profile has every stack. After that the pipeline can only be freed.
void pm_pipeline_finish(pm_pipeline *pipeline);

G_END_DECLS
