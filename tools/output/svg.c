// A static flame graph. It has no script, so it also works where it is shown as an image.
#include "output/amount.h"
#include "output/markup.h"
#include "output/output.h"
#include "output/summary.h"
#include "profile/change.h"
#include "profile/role.h"
#include "profile/stacks.h"

#include <math.h>
#include <string.h>

// In pixels.
#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW 16
#define HEADER (4 * ROW)
#define NARROWEST 0.5
#define CHARACTER 6.7 // of an 11-pixel monospace font
#define PADDING 3

#define FEWEST_CHARACTERS 3
#define SHADES 5 // of each colour, so that neighbours of one kind stand apart

typedef struct {
    const char *name;
    int hue, saturation, lightness;
} colour;

static const colour kind_colours[PM_FRAME_KINDS] = {
    [PM_FRAME_PROCESS] = {NULL, 220, 14, 84},
    [PM_FRAME_THREAD] = {NULL, 220, 14, 84},
    [PM_FRAME_COMPILED] = {"compiled", 135, 48, 68},
    [PM_FRAME_INLINED] = {"inlined", 183, 52, 69},
    [PM_FRAME_INTERPRETED] = {"interpreted", 258, 72, 81},
    [PM_FRAME_JVM] = {"JVM", 47, 85, 68},
    [PM_FRAME_NATIVE] = {"native", 355, 80, 79},
    [PM_FRAME_KERNEL] = {"kernel", 26, 92, 69},
    [PM_FRAME_MARK] = {"unknown", 220, 6, 74},
    [PM_FRAME_LABEL] = {"class or state", 212, 85, 78},
    [PM_FRAME_JAVA] = {"Java", 150, 48, 68},
};
enum { GREW, SAME, SHRANK };
static const colour change_colours[] = {
    [GREW] = {"grew, or new", 4, 90, 62},
    [SAME] = {"within noise", 0, 0, 88},
    [SHRANK] = {"shrank, or gone", 214, 90, 62},
};

typedef struct {
    pm_step step;
    uint32_t depth;
    uint64_t start[PM_SIDES], weights[PM_SIDES];
} box;

typedef struct {
    const pm_report *report;
    const pm_labels *labels;
    pm_totals totals;
    double scales[PM_SIDES]; // pixels for a unit of weight
    uint64_t sums[PM_SIDES];
    GArray *open, *boxes;
    uint32_t deepest;
    unsigned kinds; // a bit for each pm_frame_kind that has a box
    GString *svg;
} graph;

// In a comparison a box is as wide as the mean of its two shares, so what vanished has room too.
static double pixels(const graph *self, const uint64_t weights[PM_SIDES]) {
    return (double)weights[0] * self->scales[0] + (double)weights[1] * self->scales[1];
}

static void close_boxes(graph *self, uint32_t depth) {
    for (uint32_t i = depth; i < self->open->len; i++) {
        box *done = &g_array_index(self->open, box, i);
        for (int side = 0; side < PM_SIDES; side++) {
            done->weights[side] = self->sums[side] - done->start[side];
        }
        if (pixels(self, done->weights) < NARROWEST) {
            break; // and so are the boxes on top of it
        }
        const pm_label *label = &self->labels->items[done->step.label];
        if (strcmp(pm_labels_string(self->labels, label->name), PM_NAME_INTERPRETED) == 0) {
            done->step.kind = PM_FRAME_INTERPRETED;
        }
        g_array_append_val(self->boxes, *done);
        self->deepest = MAX(self->deepest, done->depth);
        self->kinds |= 1U << done->step.kind;
    }
}

static void lay_out(graph *self, pm_stacks *stacks) {
    int sides = (self->totals.weights[0] > 0) + (self->totals.weights[1] > 0);
    for (int side = 0; side < PM_SIDES; side++) {
        uint64_t weight = self->totals.weights[side];
        self->scales[side] = weight > 0 ? GRAPH_WIDTH / ((double)weight * sides) : 0;
    }
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        close_boxes(self, stack->shared);
        g_array_set_size(self->open, stack->shared + stack->added);
        for (uint32_t i = 0; i < stack->added; i++) {
            g_array_index(self->open, box, stack->shared + i) =
                (box){stack->steps[i], stack->shared + i + 1, {self->sums[0], self->sums[1]}, {0}};
        }
        self->sums[0] += stack->weights[0];
        self->sums[1] += stack->weights[1];
    }
    close_boxes(self, 0);
}

// As #rrggbb, because some converters to other image formats do not know hsl().
static void append_fill(GString *svg, colour fill) {
    double lightness = fill.lightness / 100.0;
    double reach = fill.saturation / 100.0 * MIN(lightness, 1 - lightness);
    g_string_append(svg, " fill=\"#");
    for (int channel = 0; channel < 3; channel++) {
        double phase = fmod(8 * channel + fill.hue / 30.0, 12);
        double level = CLAMP(MIN(phase - 3, 9 - phase), -1, 1);
        g_string_append_printf(svg, "%02x", (unsigned)lround(255 * (lightness - reach * level)));
    }
    g_string_append_c(svg, '"');
}

static colour colour_of(const graph *self, const box *item, const char *name) {
    if (!self->report->baseline) {
        colour fill = kind_colours[item->step.kind];
        fill.lightness += (int)(g_str_hash(name) % SHADES) * 2 - SHADES;
        return fill;
    }
    pm_change change = pm_change_of(&self->totals, item->weights);
    double strength = pm_change_strength(&change);
    colour fill = change_colours[change.after > change.before ? GREW : SHRANK];
    fill.saturation = (int)(fill.saturation * MIN(2 * strength, 1));
    fill.lightness += (int)((change_colours[SAME].lightness - fill.lightness) * (1 - strength));
    return fill;
}

static void append_tooltip(const graph *self, const box *item, const char *name) {
    g_autoptr(GString) text = g_string_new(name);
    if (self->report->baseline) {
        pm_change change = pm_change_of(&self->totals, item->weights);
        g_string_append_printf(text, " (%.2f%% before, %.2f%% after, %+.2f points%s)",
                               100 * change.before, 100 * change.after,
                               100 * (change.after - change.before),
                               self->totals.counted && !change.real ? ", within noise" : "");
    } else {
        const pm_profile *profile = self->report->profile;
        pm_amount amount = pm_amount_with_unit(item->weights[0],
                                               pm_profile_event_at(profile, profile->shown)->unit);
        g_string_append_printf(text, " (%s, %.2f%%)", amount.text,
                               pm_percent(item->weights[0], self->totals.weights[0]));
    }
    pm_markup_append_element(self->svg, "title", text->str);
}

// `a.b.C.run(x.Y)` without its package.
static const char *without_package(const char *name) {
    const char *dots[2] = {NULL, NULL};
    for (const char *at = name; *at != '\0' && *at != '('; at++) {
        if (*at == '.') {
            dots[0] = dots[1];
            dots[1] = at;
        }
    }
    return dots[0] ? dots[0] + 1 : name;
}

// The longest start of `text` that fills at most `columns`.
static size_t fitting_length(const char *text, int columns) {
    const char *end = text;
    for (; *end != '\0'; end = g_utf8_next_char(end)) {
        columns -= g_unichar_iswide(g_utf8_get_char(end)) ? 2 : 1;
        if (columns < 0) {
            break;
        }
    }
    return (size_t)(end - text);
}

static void append_caption(GString *svg, const char *name, bool is_java, int columns) {
    if (is_java && name[fitting_length(name, columns)] != '\0') {
        name = without_package(name);
    }
    bool fits = name[fitting_length(name, columns)] == '\0';
    g_autofree char *start = g_strndup(name, fitting_length(name, fits ? columns : columns - 1));
    pm_markup_append(svg, start);
    g_string_append(svg, fits ? "" : "…");
}

static void append_box(const graph *self, const box *item, const char *name) {
    double left = MARGIN + pixels(self, item->start);
    double width = pixels(self, item->weights);
    uint32_t top = HEADER + (self->deepest - item->depth) * ROW;
    g_string_append(self->svg, "<g>");
    append_tooltip(self, item, name);
    g_string_append_printf(self->svg,
                           "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\"", left,
                           top, width > 2 ? width - NARROWEST : width, ROW - 1);
    append_fill(self->svg, colour_of(self, item, name));
    g_string_append(self->svg, "/>");
    int columns = (int)((width - 2 * PADDING) / CHARACTER);
    if (columns >= FEWEST_CHARACTERS) {
        g_string_append_printf(self->svg, "<text x=\"%.1f\" y=\"%u\">", left + PADDING,
                               top + ROW - 5);
        append_caption(self->svg, name, pm_is_java(item->step.kind), columns);
        g_string_append(self->svg, "</text>");
    }
    g_string_append(self->svg, "</g>\n");
}

// `shown` has a bit for each colour.
static void append_legend(GString *svg, const colour *colours, size_t count, unsigned shown) {
    int left = MARGIN;
    for (size_t i = 0; i < count; i++) {
        if (colours[i].name && (shown & 1U << i)) {
            g_string_append_printf(svg,
                                   "<rect x=\"%d\" y=\"%d\" width=\"10\" height=\"10\" rx=\"2\"",
                                   left, 3 * ROW - 5);
            append_fill(svg, colours[i]);
            g_string_append_printf(svg, "/><text x=\"%d\" y=\"%d\">%s</text>\n", left + 14,
                                   3 * ROW + 4, colours[i].name);
            left += 2 * ROW + (int)((double)strlen(colours[i].name) * CHARACTER);
        }
    }
}

static void append_header(const graph *self) {
    const pm_report *report = self->report;
    uint32_t height = HEADER + (self->deepest + 1) * ROW + MARGIN;
    g_string_append_printf(self->svg,
                           "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                           "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                           "viewBox=\"0 0 %d %u\" "
                           "font-family=\"ui-monospace,Menlo,Consolas,'DejaVu Sans "
                           "Mono',monospace\" font-size=\"11\" fill=\"#1b212b\">\n"
                           "<style>g:hover rect{stroke:#1b212b}</style>\n"
                           "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                           WIDTH, height, WIDTH, height);
    pm_report_event event = pm_report_shown(report);
    g_autofree char *first =
        pm_report_headline(report, event, report->baseline ? PM_SIDE_BASELINE : PM_SIDE_PROFILE);
    g_autofree char *second =
        report->baseline ? pm_report_headline(report, event, PM_SIDE_PROFILE)
                         : pm_summary_event_shares(report->profile, report->profile->shown);
    const char *lines[] = {first, second};
    for (int i = 0; i < 2; i++) {
        g_string_append_printf(self->svg, "<text x=\"%d\" y=\"%d\">", MARGIN, (i + 1) * ROW + 2);
        pm_markup_append(self->svg, lines[i]);
        g_string_append(self->svg, "</text>\n");
    }
    if (report->baseline) {
        append_legend(self->svg, change_colours, G_N_ELEMENTS(change_colours),
                      self->totals.counted ? ~0U : ~(1U << SAME));
    } else {
        append_legend(self->svg, kind_colours, G_N_ELEMENTS(kind_colours), self->kinds);
    }
}

void pm_write_svg(const pm_report *report, pm_sink *sink) {
    g_autoptr(pm_stacks) stacks =
        pm_stacks_new(report->profile, report->baseline,
                      report->style | (report->baseline ? 0 : PM_STACKS_WEIGH_KINDS));
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(box));
    g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(box));
    g_autoptr(GString) svg = g_string_new(NULL);
    pm_report_event event = pm_report_shown(report);
    graph self = {.report = report,
                  .labels = pm_stacks_labels(stacks),
                  .totals = pm_totals_of(report->profile, report->baseline, event.of),
                  .open = open,
                  .boxes = boxes,
                  .svg = svg};
    lay_out(&self, stacks);

    append_header(&self);
    append_box(&self, &(box){.weights = {self.sums[0], self.sums[1]}}, "all");
    g_autoptr(GString) name = g_string_new(NULL);
    for (guint i = 0; i < boxes->len; i++) {
        const box *item = &g_array_index(boxes, box, i);
        pm_labels_append_title(self.labels, item->step.label, g_string_truncate(name, 0));
        append_box(&self, item, name->str);
    }
    g_string_append(svg, "</svg>\n");
    pm_sink_write(sink, svg->str, svg->len);
}
