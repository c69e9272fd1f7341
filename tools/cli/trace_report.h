// What `perfmap trace` prints.
#pragma once

#include "cli/profile_options.h"
#include "trace/results.h"

typedef struct {
    char **patterns;
    pm_profile_options *profile;
    GHashTable *said; // the refusals and misses that have been printed; it owns its keys
} pm_trace_report;

// Tells what is traced in running JVMs. Fails when nothing is, and no class to come could match.
bool pm_trace_report_start(pm_trace_report *report, const pm_trace_results *results,
                           GError **error);
// Prints the table and writes the profile. Fails when nothing was traced.
bool pm_trace_report_end(pm_trace_report *report, pm_trace_results *results, GError **error);
