// The output formats. Each writes one profile, or its comparison with a baseline.
#pragma once

#include "output/sink.h"
#include "profile/stacks.h"

G_BEGIN_DECLS

typedef struct {
    const pm_profile *profile;
    const pm_profile *baseline;  // null unless this is a comparison
    unsigned style;              // PM_BY_LINE and PM_BY_TIER, where the user asked for them
    const char *names[PM_SIDES]; // of a comparison's inputs; printable
    unsigned top;                // rows in each part of a text table; 0 for all
} pm_report;

// One event of the profile and, in a comparison, the baseline's that it is compared with.
typedef struct {
    uint32_t of[PM_SIDES];
} pm_report_event;

// The event of a format that shows one.
pm_report_event pm_report_shown(const pm_report *report);
// pm_report_event: those of a format that holds all. A comparison has the events that both sides
// have, or else the shown one of each.
GArray *pm_report_events(const pm_report *report);

// The stacks of all events, with every detail and with their parts.
pm_stacks *pm_report_all_stacks(const pm_report *report);

static inline const pm_profile *pm_report_side(const pm_report *report, int side) {
    return side == PM_SIDE_BASELINE ? report->baseline : report->profile;
}

// The summary's headline for one side. In a comparison it also says which input that is.
char *pm_report_headline(const pm_report *report, pm_report_event event, int side);

// Write errors stay in the sink, for pm_sink_commit.
void pm_write_folded(const pm_report *report, pm_sink *sink);
void pm_write_html(const pm_report *report, pm_sink *sink);
void pm_write_jfr(const pm_report *report, pm_sink *sink);
void pm_write_otlp(const pm_report *report, pm_sink *sink);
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
