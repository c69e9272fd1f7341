// The output formats. Each writes one profile, or its comparison with a baseline.
#pragma once

#include "output/sink.h"
#include "profile/labels.h"

G_BEGIN_DECLS

typedef struct {
    const pm_profile *profile;
    const pm_profile *baseline;  // null unless this is a comparison
    unsigned style;              // PM_BY_LINE and PM_BY_TIER, where the user asked for them
    const char *names[PM_SIDES]; // of a comparison's inputs; printable
    unsigned top;                // rows in each part of a text table; 0 for all
} pm_report;

// The summary's headline for one side. In a comparison it also says which input that is.
char *pm_report_headline(const pm_report *report, int side);

// Write errors stay in the sink, for pm_sink_commit.
void pm_write_folded(const pm_report *report, pm_sink *sink);
void pm_write_html(const pm_report *report, pm_sink *sink);
void pm_write_svg(const pm_report *report, pm_sink *sink);
void pm_write_pprof(const pm_report *report, pm_sink *sink);
void pm_write_text(const pm_report *report, pm_sink *sink);

typedef struct {
    const char *name;
    const char *extensions[4]; // null-terminated; the usual one first
    unsigned detail;           // the pm_detail that it needs, unless it compares
    bool compares, binary;
    void (*write)(const pm_report *report, pm_sink *sink);
} pm_format;

// Each returns null when no format fits.
const pm_format *pm_format_named(const char *name);
const pm_format *pm_format_of_path(const char *path);

G_END_DECLS
