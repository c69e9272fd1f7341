// What text_input.c needs of the two kinds of text.
#pragma once

#include "resolve/tally.h"
#include "text/kind.h"

// Each adds all samples to `profile`, and leaves any error in `lines`.
void pm_text_add_script(pm_lines *lines, pm_text_kind kind, const pm_resolve_options *options,
                        pm_tally *tally, pm_profile *profile);
void pm_text_add_folded(pm_lines *lines, const pm_resolve_options *options, pm_tally *tally,
                        pm_profile *profile);

// Call it for each sample. `reported` is how far the input had been read at the last report.
static inline void pm_text_report_progress(const pm_lines *lines, const pm_resolve_options *options,
                                           uint64_t *reported) {
    enum { INTERVAL = 16 << 20 };
    if (lines->bytes_read - *reported > INTERVAL && options->progress && lines->bytes_total > 0) {
        *reported = lines->bytes_read;
        options->progress((double)lines->bytes_read / (double)lines->bytes_total);
    }
}
