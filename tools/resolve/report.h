// Adds to a profile what its recording and its runtimes say about it: what it is, its times,
// garbage collections, and the causes of poor stacks. Each remedy is one that its reader can
// follow, given the command that made the recording.
#pragma once

#include "resolve/paths.h"
#include "resolve/weighing.h"

G_BEGIN_DECLS

// What is gathered for that while the profile is made.
typedef struct pm_findings pm_findings;

// Both are borrowed.
pm_findings *pm_findings_new(const pm_recording *recording, pm_profile *profile);
void pm_findings_free(pm_findings *findings);

// Counts samples whose stack lacks some frames.
void pm_findings_add_cut(pm_findings *findings, const pm_sample *sample, pm_stack_facts facts,
                         uint64_t samples);
// Call it once for each sampled process. `start` is the profile's, on the recording's clock.
void pm_findings_add_process(pm_findings *findings, const pm_process_cache *cache, uint64_t start);
// Call it when the profile has been weighed.
void pm_findings_report(pm_findings *findings, const pm_weighing *weighing, uint64_t start);

G_END_DECLS
