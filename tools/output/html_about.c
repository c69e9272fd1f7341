#include "output/html_about.h"

#include "output/markup.h"
#include "output/summary.h"
#include "profile/change.h"
#include "profile/measure.h"

#include <inttypes.h>

#define NOISE_STEPS 256

// In the order in which they are read.
static const int sides[] = {PM_SIDE_BASELINE, PM_SIDE_PROFILE};

static const char *prefix_of(const pm_report *report, int side) {
    if (!report->baseline) {
        return "";
    }
    return side == PM_SIDE_BASELINE ? "Before: " : "After: ";
}

// Takes the sentences.
static void append_items(GString *html, const char *prefix, GStrv sentences) {
    for (char **sentence = sentences; *sentence != NULL; sentence++) {
        g_autofree char *text = g_strconcat(prefix, *sentence, NULL);
        pm_markup_append_element(html, "li", text);
    }
    g_strfreev(sentences);
}

static void append_side(GString *html, const pm_report *report, int side) {
    const pm_profile *profile = pm_report_side(report, side);
    g_string_append(html, "<section class=\"input\">\n");
    if (report->baseline) {
        pm_markup_append_element(html, "h2", report->names[side]);
    }
    g_string_append(html, "<dl>\n");
    for (guint i = 0; i < profile->facts->len; i++) {
        pm_fact fact = g_array_index(profile->facts, pm_fact, i);
        pm_markup_append_element(html, "dt", pm_profile_string(profile, fact.topic));
        pm_markup_append_element(html, "dd", pm_profile_string(profile, fact.text));
    }
    g_string_append(html, "</dl>\n<ul>\n");
    append_items(html, "", pm_summary_notes(profile));
    g_string_append(html, "</ul>\n</section>\n");
}

static void append_event(GString *html, const pm_report *report, pm_report_event event) {
    const pm_profile_event *about = pm_profile_event_at(report->profile, event.of[PM_SIDE_PROFILE]);
    g_string_append(html, "<section class=\"event\">\n");
    pm_markup_append_element(html, "h2", about->name);
    pm_markup_append_element(html, "p", pm_measure_of(about)->meaning);
    g_string_append(html, "<ul>\n");
    for (size_t i = report->baseline ? 0 : 1; i < G_N_ELEMENTS(sides); i++) {
        append_items(html, prefix_of(report, sides[i]),
                     pm_summary_doubts(pm_report_side(report, sides[i]), event.of[sides[i]]));
    }
    g_string_append(html, "</ul>\n</section>\n");
}

void pm_html_append_about(GString *html, const pm_report *report, const GArray *events) {
    for (size_t i = report->baseline ? 0 : 1; i < G_N_ELEMENTS(sides); i++) {
        append_side(html, report, sides[i]);
    }
    for (guint i = 0; i < events->len; i++) {
        append_event(html, report, g_array_index(events, pm_report_event, i));
    }
}

static void append_flag(GString *json, const char *name, bool value) {
    g_string_append_printf(json, "\"%s\":%s,", name, value ? "true" : "false");
}

// Lists and objects are written with a comma after each item.
static void close_with(GString *json, const char *ending) {
    if (json->str[json->len - 1] == ',') {
        g_string_truncate(json, json->len - 1);
    }
    g_string_append(json, ending);
}

// At the squares of even steps, because it changes fastest near 0.
static void append_noise(GString *json, const pm_report *report, pm_report_event event) {
    pm_totals totals = pm_totals_of(report->profile, report->baseline, event.of);
    append_flag(json, "counted", totals.counted);
    g_string_append(json, "\"noise\":[");
    for (int step = 0; report->baseline && step <= NOISE_STEPS; step++) {
        double root = (double)step / NOISE_STEPS;
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_ascii_formatd(number, sizeof number, "%.4g", pm_noise(&totals, root * root));
        g_string_append_printf(json, "%s,", number);
    }
    close_with(json, "],");
}

static void append_event_facts(GString *json, const pm_report *report, pm_report_event event) {
    const pm_profile_event *about = pm_profile_event_at(report->profile, event.of[PM_SIDE_PROFILE]);
    const pm_measure *measure = pm_measure_of(about);
    g_string_append_printf(json, "{\"labels\":\"%s\",", measure->labels);
    append_flag(json, "elapsed", about->elapsed);
    append_flag(json, "traced", measure->kind == PM_MEASURE_TRACE);
    append_flag(json, "allocates",
                measure->kind == PM_MEASURE_ALLOC || measure->kind == PM_MEASURE_LIVE);
    append_flag(json, "blamesCaller", measure->blames_caller);
    append_flag(json, "countsIdleThreads", measure->counts_idle_threads);
    append_noise(json, report, event);
    g_string_append(json, "\"sides\":[");
    for (int side = 0; side < PM_SIDES && pm_report_side(report, side); side++) {
        const pm_profile *profile = pm_report_side(report, side);
        const pm_profile_event *own = pm_profile_event_at(profile, event.of[side]);
        g_string_append_printf(
            json,
            "{\"unit\":\"%s\",\"weight\":%" PRIu64 ",\"samples\":%" PRIu64 ",\"duration\":%" PRIu64
            "},",
            own->uncounted && own->unit == PM_PERIOD_SAMPLES ? "units" : pm_unit_name(own->unit),
            own->weight, own->uncounted ? 0 : own->samples, profile->duration);
    }
    close_with(json, "]},");
}

void pm_html_append_facts(GString *json, const pm_report *report, const GArray *events) {
    append_flag(json, "byLine", (report->style & PM_BY_LINE) != 0);
    append_flag(json, "byTier", (report->style & PM_BY_TIER) != 0);
    append_flag(json, "compared", report->baseline != NULL);
    g_string_append(json, "\"faintest\":" G_STRINGIFY(PM_CHANGE_FAINTEST) ",");
    g_string_append(json, "\"likelyChange\":" G_STRINGIFY(PM_CHANGE_LIKELY) ",");
    guint shown = 0;
    g_string_append(json, "\"events\":[");
    for (guint i = 0; i < events->len; i++) {
        pm_report_event event = g_array_index(events, pm_report_event, i);
        shown = event.of[PM_SIDE_PROFILE] == report->profile->shown ? i : shown;
        append_event_facts(json, report, event);
    }
    close_with(json, "],");
    g_string_append_printf(json, "\"shown\":%u,\"startTime\":%" PRId64 ",\"timeOffset\":%" PRIu64,
                           shown, report->profile->start_time, report->profile->time_offset);
}
