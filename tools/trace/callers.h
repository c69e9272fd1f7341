// Turns the stacks of one tally into a profile whose weight is time. Private to tools/trace.
#pragma once

#include "base/cursor.h"
#include "trace/results.h"

pm_profile *pm_trace_callers_profile_new(const pm_resolve_options *options);

typedef struct pm_trace_callers pm_trace_callers;

// Borrows its arguments, and the bytes of every record.
pm_trace_callers *pm_trace_callers_new(pm_profile *profile, const pm_resolve_options *options,
                                       const pm_tally_origin *origin);
void pm_trace_callers_free(pm_trace_callers *callers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_trace_callers, pm_trace_callers_free)

// Reads a frame, a stack or a sample. False when it is damaged, or of another kind.
bool pm_trace_callers_read(pm_trace_callers *callers, uint32_t kind, uint32_t subject,
                           uint32_t offset, pm_cursor *record);
// After the records: takes a site's totals, and shows the calls that have no stack.
void pm_trace_callers_complete(pm_trace_callers *callers, uint32_t site,
                               const pm_traced_method *method, uint64_t calls, uint64_t total);
// Adds the samples to the profile.
void pm_trace_callers_finish(pm_trace_callers *callers);
