#include "output/output.h"

#include "output/summary.h"
#include "profile/measure.h"

#include <string.h>

static const pm_format formats[] = {
    {.name = "folded",
     .extensions = {".folded", ".collapsed"},
     .compares = true,
     .write = pm_write_folded},
    {.name = "html",
     .extensions = {".html", ".htm"},
     .detail = PM_DETAIL_KINDS | PM_DETAIL_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS |
               PM_DETAIL_TIME | PM_DETAIL_EVENTS,
     .compares = true,
     .write = pm_write_html},
    {.name = "svg",
     .extensions = {".svg"},
     .detail = PM_DETAIL_KINDS,
     .compares = true,
     .write = pm_write_svg},
    {.name = "pprof",
     .extensions = {".pb.gz", ".pprof", ".pprof.gz"},
     .detail = PM_DETAIL_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS,
     .binary = true,
     .write = pm_write_pprof},
    {.name = "text",
     .extensions = {".txt"},
     .detail = PM_DETAIL_EVENTS,
     .compares = true,
     .write = pm_write_text},
    {.name = "jfr",
     .extensions = {".jfr"},
     .detail = PM_DETAIL_KINDS | PM_DETAIL_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS |
               PM_DETAIL_TIME | PM_DETAIL_EVENTS,
     .binary = true,
     .write = pm_write_jfr},
    {.name = "otlp",
     .extensions = {".otlp"},
     .detail = PM_DETAIL_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS | PM_DETAIL_EVENTS,
     .binary = true,
     .write = pm_write_otlp},
};

const pm_format *pm_format_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

const pm_format *pm_format_of_path(const char *path) {
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            if (g_str_has_suffix(lower, *extension)) {
                return &formats[i];
            }
        }
    }
    return NULL;
}

pm_report_event pm_report_shown(const pm_report *report) {
    return (pm_report_event){
        {report->profile->shown, report->baseline ? report->baseline->shown : 0}};
}

// The first that measures the same, unless a later one also has the same name.
static bool find_baseline_event(const pm_report *report, pm_report_event *event) {
    const pm_profile_event *own = pm_profile_event_at(report->profile, event->of[PM_SIDE_PROFILE]);
    bool found = false;
    for (uint32_t i = 0; i < report->baseline->events->len && own->weight > 0; i++) {
        const pm_profile_event *other = pm_profile_event_at(report->baseline, i);
        bool fits = found ? strcmp(own->name, other->name) == 0 : pm_measure_is_same(own, other);
        if (fits && other->weight > 0) {
            event->of[PM_SIDE_BASELINE] = i;
            found = true;
        }
    }
    return found;
}

GArray *pm_report_events(const pm_report *report) {
    GArray *events = g_array_new(false, false, sizeof(pm_report_event));
    for (uint32_t i = 0; i < report->profile->events->len; i++) {
        pm_report_event event = {{i}};
        if (pm_summary_has_event(report->profile, i) &&
            (!report->baseline || find_baseline_event(report, &event))) {
            g_array_append_val(events, event);
        }
    }
    if (events->len == 0) {
        pm_report_event shown = pm_report_shown(report);
        g_array_append_val(events, shown);
    }
    return events;
}

char *pm_report_headline(const pm_report *report, pm_report_event event, int side) {
    char *headline = pm_summary_event_headline(pm_report_side(report, side), event.of[side]);
    if (!report->baseline) {
        return headline;
    }
    char *named = g_strdup_printf("%s %s: %s", side == PM_SIDE_BASELINE ? "before:" : "after: ",
                                  report->names[side], headline);
    g_free(headline);
    return named;
}

pm_stacks *pm_report_all_stacks(const pm_report *report) {
    const uint32_t events[PM_SIDES] = {PM_ALL_EVENTS, PM_ALL_EVENTS};
    return pm_stacks_of_events(report->profile, report->baseline, events,
                               PM_BY_ALL | PM_STACKS_PARTS);
}
