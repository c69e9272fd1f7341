// The tables for a terminal: the hottest methods, or those that changed most.
#include "output/output.h"
#include "output/summary.h"
#include "profile/change.h"
#include "profile/methods.h"
#include "profile/stacks.h"

#include <inttypes.h>
#include <string.h>

static void append_method(GString *text, const pm_method_row *row, uint64_t weight, int width) {
    g_string_append_printf(text, "%6.2f%%  %*" PRIu64 "  %6.2f%%  %*" PRIu64 "  %s\n",
                           pm_percent(row->self[0], weight), width, row->self[0],
                           pm_percent(row->total[0], weight), width, row->total[0], row->name);
}

static int compare_totals(const void *left, const void *right) {
    uint64_t left_total = ((const pm_method_row *)left)->total[0];
    uint64_t right_total = ((const pm_method_row *)right)->total[0];
    return (left_total < right_total) - (left_total > right_total);
}

static void append_omitted(GString *text, guint count) {
    if (count > 0) {
        g_string_append_printf(text, "\n%u more methods; --top 0 lists them all.\n", count);
    }
}

static void append_hottest(GString *text, const pm_report *report, GArray *rows, guint limit) {
    g_autofree char *headline = pm_summary_headline(report->profile);
    uint64_t weight = pm_profile_weight(report->profile);
    int width = MAX(g_snprintf(NULL, 0, "%" PRIu64, weight), (int)strlen("TOTAL"));
    g_string_append_printf(text, "%s\n\n  SELF%%  %*s   TOTAL%%  %*s  METHOD\n", headline, width,
                           "SELF", width, "TOTAL");
    guint shown = MIN(limit, rows->len);
    for (guint i = 0; i < shown; i++) {
        append_method(text, &g_array_index(rows, pm_method_row, i), weight, width);
    }
    if (shown == rows->len) {
        return;
    }
    // A method that only calls others would never be seen in a table by self.
    g_array_remove_range(rows, 0, shown);
    g_array_sort(rows, compare_totals);
    g_string_append(text, "\nOf the rest, the largest totals:\n");
    shown = MIN(limit, rows->len);
    for (guint i = 0; i < shown; i++) {
        append_method(text, &g_array_index(rows, pm_method_row, i), weight, width);
    }
    append_omitted(text, rows->len - shown);
}

typedef struct {
    const char *name;
    pm_change self, total;
    double score;
} changed_method;

static int compare_scores(const void *left, const void *right) {
    double left_score = ((const changed_method *)left)->score;
    double right_score = ((const changed_method *)right)->score;
    return (left_score < right_score) - (left_score > right_score);
}

// The largest growth first, and the largest fall last.
static GArray *rank_changes(const pm_report *report, const GArray *rows) {
    pm_totals totals = pm_totals_of(report->profile, report->baseline);
    GArray *changes = g_array_new(false, false, sizeof(changed_method));
    for (guint i = 0; i < rows->len; i++) {
        const pm_method_row *row = &g_array_index(rows, pm_method_row, i);
        changed_method method = {row->name, pm_change_of(&totals, row->self),
                                 pm_change_of(&totals, row->total), 0};
        method.score = pm_change_score(&method.self, &method.total);
        g_array_append_val(changes, method);
    }
    g_array_sort(changes, compare_scores);
    return changes;
}

static void append_change(GString *text, const pm_change *change) {
    g_string_append_printf(text, "%+7.2f%c %6.2f%% %6.2f%%  ",
                           100 * (change->after - change->before), change->real ? '*' : ' ',
                           100 * change->before, 100 * change->after);
}

static void append_changed_method(GString *text, const changed_method *method) {
    append_change(text, &method->self);
    append_change(text, &method->total);
    const char *fate = method->total.after == 0 ? " (gone)" : "";
    g_string_append_printf(text, "%s%s\n", method->name,
                           method->total.before == 0 ? " (new)" : fate);
}

static void append_verdict(GString *text, const GArray *changes) {
    guint real = 0;
    for (guint i = 0; i < changes->len; i++) {
        const changed_method *method = &g_array_index(changes, changed_method, i);
        real += method->self.real || method->total.real;
    }
    g_string_append(
        text, "\nShares are of each profile's whole, and changes are in percentage points.\n");
    if (real == 0) {
        g_string_append(text, "No change is larger than sampling noise.\n");
    } else {
        g_string_append_printf(
            text, "* marks a change that is larger than sampling noise (%u of %u methods).\n", real,
            changes->len);
    }
}

static void append_changes(GString *text, const pm_report *report, const GArray *rows,
                           guint limit) {
    g_autofree char *before = pm_report_headline(report, PM_SIDE_BASELINE);
    g_autofree char *after = pm_report_headline(report, PM_SIDE_PROFILE);
    g_string_append_printf(text, "%s\n%s\n", before, after);
    g_autoptr(GArray) changes = rank_changes(report, rows);
    append_verdict(text, changes);
    g_string_append(text, "\n   SELF   BEFORE   AFTER    TOTAL   BEFORE   AFTER  METHOD\n");
    guint omitted = changes->len / 2 > limit ? changes->len - 2 * limit : 0;
    for (guint i = 0; i < changes->len; i++) {
        if (omitted > 0 && i == limit) {
            g_string_append(text, "    ...\n");
            i += omitted;
        }
        append_changed_method(text, &g_array_index(changes, changed_method, i));
    }
    append_omitted(text, omitted);
}

void pm_write_text(const pm_report *report, pm_sink *sink) {
    g_autoptr(GArray) rows = pm_profile_methods(report->profile, report->baseline, report->style);
    guint limit = report->top > 0 ? report->top : rows->len;
    g_autoptr(GString) text = g_string_new(NULL);
    if (report->baseline) {
        append_changes(text, report, rows, limit);
    } else {
        append_hottest(text, report, rows, limit);
    }
    pm_sink_write(sink, text->str, text->len);
}
