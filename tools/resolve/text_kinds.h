// What text_input.c needs of the two kinds of text.
#pragma once

#include "import/text/kind.h"
#include "resolve/tally.h"

// Both add all samples to `profile`.
bool pm_text_add_script(pm_lines *lines, pm_text_kind kind, const pm_resolve_options *options,
                        pm_tally *tally, pm_profile *profile, GError **error);
bool pm_text_add_folded(pm_lines *lines, const pm_resolve_options *options, pm_tally *tally,
                        pm_profile *profile, GError **error);

// Call it for each sample. `reported` is the share of the input at the last report.
static inline void pm_text_report_progress(const pm_resolve_options *options, double share,
                                           double *reported) {
    if (options->progress != NULL && share > *reported + 0.005) {
        *reported = share;
        options->progress(share);
    }
}
