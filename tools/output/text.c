// The tables for a terminal, one event after the other: the hottest methods, or those that changed
// most.
#include "output/amount.h"
#include "output/output.h"
#include "profile/change.h"
#include "profile/measure.h"
#include "profile/methods.h"

#include <string.h>

// "1.23 MB"
#define SCALED_WIDTH 7

typedef struct {
    const pm_report *report;
    pm_report_event event;
    const pm_profile_event *about; // the profile's side of it
    const pm_measure *measure;
    GPtrArray *rows; // pm_method_row: those that have not been listed yet
    guint limit;
    int width; // of an amount
    GString *text;
} table;

typedef bool (*row_test)(const pm_method_row *row);

static void append_method(const table *self, const pm_method_row *row) {
    uint64_t total = row->total[PM_SIDE_PROFILE];
    const uint64_t weights[] = {row->is_label ? total : row->self[PM_SIDE_PROFILE], total};
    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
        pm_amount amount = pm_amount_of(weights[i], self->about->unit);
        g_string_append_printf(self->text, "%6.2f%%  %*s  ",
                               pm_percent(weights[i], self->about->weight), self->width,
                               amount.text);
    }
    g_string_append(self->text, row->name);
    if (row->callee != NULL) {
        g_string_append_printf(self->text, " -> %s", row->callee);
    }
    g_string_append_c(self->text, '\n');
}

// Lists the first rows that `fits` accepts, and removes them.
static void append_part(const table *self, const char *title, row_test fits) {
    guint listed = 0;
    for (guint i = 0; i < self->rows->len; i++) {
        pm_method_row *row = g_ptr_array_index(self->rows, i);
        if (listed == self->limit || !fits(row)) {
            self->rows->pdata[i - listed] = row;
            continue;
        }
        if (listed++ == 0 && title != NULL) {
            g_string_append_printf(self->text, "\n%s:\n", title);
        }
        append_method(self, row);
    }
    g_ptr_array_set_size(self->rows, (gint)(self->rows->len - listed));
}

static bool is_any(G_GNUC_UNUSED const pm_method_row *row) {
    return true;
}

static bool has_self(const pm_method_row *row) {
    return row->self[PM_SIDE_PROFILE] > 0;
}

static bool has_self_in_application(const pm_method_row *row) {
    return has_self(row) && row->role == PM_ROLE_APPLICATION;
}

static bool has_self_elsewhere(const pm_method_row *row) {
    return has_self(row) && row->role != PM_ROLE_APPLICATION;
}

static bool is_no_plumbing(const pm_method_row *row) {
    return !pm_is_plumbing(row->name);
}

static bool is_java_caller(const pm_method_row *row) {
    return row->role >= PM_ROLE_JDK && is_no_plumbing(row);
}

static bool is_label(const pm_method_row *row) {
    return row->is_label;
}

static int compare_totals(const void *left, const void *right) {
    uint64_t left_total = (*(const pm_method_row *const *)left)->total[0];
    uint64_t right_total = (*(const pm_method_row *const *)right)->total[0];
    return (left_total < right_total) - (left_total > right_total);
}

static void append_omitted(GString *text, guint count) {
    if (count > 0) {
        g_string_append_printf(text, "\n%u more methods; --top 0 lists them all.\n", count);
    }
}

static void append_headline(const table *self, int side) {
    g_autofree char *headline = pm_report_headline(self->report, self->event, side);
    g_string_append_printf(self->text, "%s\n", headline);
}

static void append_meaning(const table *self) {
    if (self->measure->blames_caller) {
        g_string_append_printf(self->text,
                               "%s\nSelf includes the JDK, native and kernel code that a method "
                               "called.\n",
                               self->measure->meaning);
    } else if (self->measure->kind == PM_MEASURE_TRACE) {
        g_string_append_printf(self->text, "%s\nSelf includes the callees that were not traced.\n",
                               self->measure->meaning);
    }
}

static void append_hottest(const table *self) {
    append_headline(self, PM_SIDE_PROFILE);
    if (self->rows->len == 0) {
        return;
    }
    append_meaning(self);
    g_string_append_printf(self->text, "\n  SELF%%  %*s   TOTAL%%  %*s  METHOD%s\n", self->width,
                           "SELF", self->width, "TOTAL",
                           self->measure->blames_caller ? " -> HEAVIEST CALLEE" : "");
    if (self->measure->counts_idle_threads) {
        append_part(self, NULL, has_self_in_application);
        append_part(self, "With none of the application's code on the stack, as in idle threads",
                    has_self_elsewhere);
    } else {
        append_part(self, NULL, self->measure->blames_caller ? has_self : is_any);
    }
    // A method that only calls others would never be seen in a table by self.
    g_ptr_array_sort(self->rows, compare_totals);
    append_part(self, self->measure->labels, is_label);
    row_test is_telling = self->measure->blames_caller ? is_java_caller : is_no_plumbing;
    append_part(self, "Of the rest, the largest totals",
                self->report->top > 0 ? is_telling : is_any);
    append_omitted(self->text, self->rows->len);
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
static GArray *rank_changes(const pm_totals *totals, const GPtrArray *rows) {
    GArray *changes = g_array_new(false, false, sizeof(changed_method));
    for (guint i = 0; i < rows->len; i++) {
        const pm_method_row *row = g_ptr_array_index(rows, i);
        changed_method method = {row->name, pm_change_of(totals, row->self),
                                 pm_change_of(totals, row->total), 0};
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

static void append_verdict(GString *text, const pm_totals *totals, const GArray *changes) {
    guint real = 0;
    for (guint i = 0; i < changes->len; i++) {
        const changed_method *method = &g_array_index(changes, changed_method, i);
        real += method->self.real || method->total.real;
    }
    g_string_append(
        text, "\nShares are of each profile's whole, and changes are in percentage points.\n");
    if (!totals->counted) {
        g_string_append(text, "An input does not say how many samples it has, so changes cannot be "
                              "told from sampling noise.\n");
    } else if (real == 0) {
        g_string_append(text, "No change is larger than sampling noise.\n");
    } else {
        g_string_append_printf(
            text, "* marks a change that is larger than sampling noise (%u of %u methods).\n", real,
            changes->len);
    }
}

static void append_changes(const table *self) {
    const pm_report *report = self->report;
    GString *text = self->text;
    append_headline(self, PM_SIDE_BASELINE);
    append_headline(self, PM_SIDE_PROFILE);
    append_meaning(self);
    pm_totals totals = pm_totals_of(report->profile, report->baseline, self->event.of);
    g_autoptr(GArray) changes = rank_changes(&totals, self->rows);
    append_verdict(text, &totals, changes);
    g_string_append(text, "\n   SELF   BEFORE   AFTER    TOTAL   BEFORE   AFTER  METHOD\n");
    guint omitted = changes->len / 2 > self->limit ? changes->len - 2 * self->limit : 0;
    for (guint i = 0; i < changes->len; i++) {
        if (omitted > 0 && i == self->limit) {
            g_string_append(text, "    ...\n");
            i += omitted;
        }
        append_changed_method(text, &g_array_index(changes, changed_method, i));
    }
    append_omitted(text, omitted);
}

static int width_of_amounts(const pm_profile_event *event) {
    pm_amount whole = pm_amount_of(event->weight, event->unit);
    bool is_scaled = strchr(whole.text, ' ') != NULL;
    return MAX((int)strlen(whole.text), is_scaled ? SCALED_WIDTH : (int)strlen("TOTAL"));
}

static void append_event(GString *text, const pm_report *report, pm_report_event event) {
    g_autoptr(GArray) methods =
        pm_methods_of_events(report->profile, report->baseline, event.of, report->style);
    g_autoptr(GPtrArray) rows = g_ptr_array_sized_new(methods->len);
    for (guint i = 0; i < methods->len; i++) {
        g_ptr_array_add(rows, &g_array_index(methods, pm_method_row, i));
    }
    const pm_profile_event *about = pm_profile_event_at(report->profile, event.of[PM_SIDE_PROFILE]);
    table self = {.report = report,
                  .event = event,
                  .about = about,
                  .measure = pm_measure_of(about),
                  .rows = rows,
                  .limit = report->top > 0 ? report->top : rows->len,
                  .width = width_of_amounts(about),
                  .text = text};
    if (report->baseline) {
        append_changes(&self);
    } else {
        append_hottest(&self);
    }
}

void pm_write_text(const pm_report *report, pm_sink *sink) {
    g_autoptr(GArray) events = pm_report_events(report);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < events->len; i++) {
        g_string_append(text, i > 0 ? "\n\n" : "");
        append_event(text, report, g_array_index(events, pm_report_event, i));
    }
    pm_sink_write(sink, text->str, text->len);
}
