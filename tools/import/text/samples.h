// Runs the reader of `perf script` text on a thread of its own, a few batches ahead of the one who
// counts the samples.
#pragma once

#include "import/text/script.h"

typedef struct pm_samples pm_samples;

// Borrows `script` and its `lines`, which nobody else may use until pm_samples_stop has returned.
pm_samples *pm_samples_new(pm_script *script, pm_lines *lines);
void pm_samples_stop(pm_samples *samples);
void pm_samples_free(pm_samples *samples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_samples, pm_samples_free)

// The sample is valid until the next call. Null after the last one.
const pm_script_sample *pm_samples_next(pm_samples *samples);
// As pm_lines_progress, for the samples taken so far.
double pm_samples_progress(const pm_samples *samples);
// The host that the start of the text names, or null.
const char *pm_samples_host(const pm_samples *samples);
// Every pm_script_frame, by number, that the samples taken so far may have.
const GArray *pm_samples_frames(const pm_samples *samples);
