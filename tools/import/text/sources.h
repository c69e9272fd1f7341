// The two kinds of text behind text.h.
#pragma once

#include "import/text/kind.h"
#include "import/text/text.h"

// Both take over `lines`.
pm_record_source *pm_script_source_new(pm_lines *lines, pm_text_kind kind,
                                       const pm_text_options *options);
pm_record_source *pm_folded_source_new(pm_lines *lines, const pm_text_options *options,
                                       GError **error);

// Call it when the lines have ended. Fails if they did so early, and else warns of what was
// skipped.
bool pm_text_finish(pm_lines *lines, pm_recording *recording, GError **error);

// Call it for each sample. `reported` is the share of the input at the last report.
static inline void pm_text_report_progress(const pm_text_options *options, double share,
                                           double *reported) {
    if (options->progress != NULL && share > *reported + 0.005) {
        *reported = share;
        options->progress(share);
    }
}
