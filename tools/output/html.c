// The interactive page: the files of page/, with the whole profile inside. No stack is left
// out, so the page's totals are exact under any filter. page/decode.js is the reader.
//
// Text is ordinary escaped HTML. Numbers are varints in four gzip streams, in base64:
//   stacks  for each stack: frames dropped from the previous one, and frames added
//   steps   for each added frame: 0 if its caller last called the same frame, else its id
//   parts   see html_parts.h
//   tables  the frames, threads and collections, each preceded by their number
#include "output/html_about.h"
#include "output/html_parts.h"
#include "output/markup.h"
#include "profile/role.h"

#include <inttypes.h>
#include <string.h>

// Made by page/embed.cmake. The profile goes between them.
extern const char pm_page_head[], pm_page_tail[];

enum { STACKS, STEPS, PARTS, TABLES, STREAM_COUNT };

typedef struct {
    const pm_report *report;
    const GArray *events; // pm_report_event
    pm_stacks *stacks;
    pm_html_parts *parts;
    const pm_labels *labels;
    pm_gzip streams[STREAM_COUNT];
    uint64_t node_count, stack_count;
    // Only what the stacks use is written, so that a filtered page gives away nothing else.
    uint32_t *frame_ids;   // by label: from 1, in order of first use
    GArray *frame_labels;  // by frame id, less one
    uint32_t *last_callee; // by frame id; 0 is the root
    uint32_t *string_ids;  // by string: 1 if it is used, and later its place among those
    GArray *path;          // frame ids, from the root
} page;

static void put_steps(page *self, const pm_stack *stack) {
    g_array_set_size(self->path, 1 + stack->shared + stack->added);
    uint32_t *path = &g_array_index(self->path, uint32_t, stack->shared);
    pm_gzip *steps = &self->streams[STEPS];
    pm_gzip_reserve(steps, (size_t)stack->added * PM_MAX_VARINT);
    uint8_t *out = steps->next;
    for (uint32_t i = 0; i < stack->added; i++) {
        uint32_t label = stack->steps[i].label;
        if (self->frame_ids[label] == 0) {
            self->frame_ids[label] = g_array_append_val(self->frame_labels, label)->len;
        }
        uint32_t frame = path[i + 1] = self->frame_ids[label];
        out = pm_varint_put(out, self->last_callee[path[i]] == frame ? 0 : frame);
        self->last_callee[path[i]] = frame;
    }
    steps->next = out;
}

static void put_stack(page *self, const pm_stack *stack) {
    pm_gzip_put_number(&self->streams[STACKS], self->path->len - 1 - stack->shared);
    pm_gzip_put_number(&self->streams[STACKS], stack->added);
    put_steps(self, stack);
    pm_html_parts_add(self->parts, stack);
    self->node_count += stack->added;
    self->stack_count++;
}

static const pm_label *frame_at(const page *self, guint index) {
    return &self->labels->items[g_array_index(self->frame_labels, uint32_t, index)];
}

static pm_thread thread_at(const page *self, guint index) {
    return g_array_index(pm_stacks_threads(self->stacks), pm_thread,
                         g_array_index(pm_html_parts_threads(self->parts), uint32_t, index));
}

// One name to a line, in order, starting with the empty one.
static void append_names(page *self, GString *html) {
    uint32_t *ids = self->string_ids;
    for (guint i = 0; i < self->frame_labels->len; i++) {
        const pm_label *frame = frame_at(self, i);
        ids[frame->name] = ids[frame->file] = ids[frame->module] = 1;
    }
    for (guint i = 0; i < pm_html_parts_threads(self->parts)->len; i++) {
        pm_thread thread = thread_at(self, i);
        ids[thread.name] = ids[thread.process_name] = ids[thread.service] = 1;
        ids[thread.container] = ids[thread.pod] = ids[thread.unit] = 1;
    }
    ids[0] = 0;
    g_string_append(html, "<div id=\"data-names\">");
    for (uint32_t string = 1, next = 1; string < self->labels->strings->len; string++) {
        if (ids[string] != 0) {
            ids[string] = next++;
            g_string_append_c(html, '\n');
            pm_markup_append(html, pm_labels_string(self->labels, string));
        }
    }
    g_string_append(html, "</div>\n");
}

static void put_row(pm_gzip *stream, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pm_gzip_put_number(stream, numbers[i]);
    }
}

static void put_tables(page *self) {
    pm_gzip *tables = &self->streams[TABLES];
    const uint32_t *ids = self->string_ids;
    pm_gzip_put_number(tables, self->frame_labels->len);
    for (guint i = 0; i < self->frame_labels->len; i++) {
        const pm_label *frame = frame_at(self, i);
        const char *name = pm_labels_string(self->labels, frame->name);
        uint8_t kind = strcmp(name, PM_NAME_INTERPRETED) == 0 ? PM_FRAME_INTERPRETED : frame->kind;
        const uint64_t row[] = {ids[frame->name],
                                ids[frame->file],
                                ids[frame->module],
                                frame->line,
                                kind,
                                frame->mark,
                                pm_role_of(name, frame->kind),
                                pm_is_plumbing(name)};
        put_row(tables, row, G_N_ELEMENTS(row));
    }
    guint thread_count = pm_html_parts_threads(self->parts)->len;
    pm_gzip_put_number(tables, thread_count);
    for (guint i = 0; i < thread_count; i++) {
        pm_thread thread = thread_at(self, i);
        pm_thread_renumber(&thread, ids);
        const uint64_t row[] = {thread.pid,     thread.tid,       thread.process_name, thread.name,
                                thread.service, thread.container, thread.pod,          thread.unit};
        put_row(tables, row, G_N_ELEMENTS(row));
    }
    const GArray *collections = self->report->profile->collections;
    pm_gzip_put_number(tables, collections->len);
    for (guint i = 0; i < collections->len; i++) {
        pm_span pause = g_array_index(collections, pm_span, i);
        const uint64_t row[] = {pause.start, pause.end};
        put_row(tables, row, G_N_ELEMENTS(row));
    }
}

static void append_facts(const page *self, pm_html_parts_size parts, GString *html) {
    g_string_append_printf(html,
                           "<div id=\"data-facts\">{\"nodes\":%" PRIu64 ",\"stacks\":%" PRIu64
                           ",\"parts\":%" PRIu64 ",\"sliceWidth\":%" PRIu64 ",\"coarser\":%s,",
                           self->node_count + 1, self->stack_count, parts.count, parts.slice_width,
                           parts.is_coarser ? "true" : "false");
    pm_html_append_facts(html, self->report, self->events);
    g_string_append(html, "}</div>\n");
}

static void write_stream(pm_gzip *stream, const char *name, pm_sink *sink) {
    g_autoptr(GByteArray) bytes = pm_gzip_finish(stream);
    g_autofree char *start = g_strdup_printf("<script type=\"text/plain\" id=\"data-%s\">", name);
    g_autofree char *text = g_base64_encode(bytes->data, bytes->len);
    const char *pieces[] = {start, text, "</script>\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        pm_sink_write(sink, pieces[i], strlen(pieces[i]));
    }
}

static void write_page(page *self, pm_sink *sink) {
    g_autoptr(GString) html = g_string_new(pm_page_head);
    pm_html_append_about(html, self->report, self->events);
    append_facts(self, pm_html_parts_write(self->parts, &self->streams[PARTS]), html);
    append_names(self, html);
    put_tables(self);
    pm_sink_write(sink, html->str, html->len);
    static const char *const names[STREAM_COUNT] = {"stacks", "steps", "parts", "tables"};
    for (int i = 0; i < STREAM_COUNT; i++) {
        write_stream(&self->streams[i], names[i], sink);
    }
    pm_sink_write(sink, pm_page_tail, strlen(pm_page_tail));
}

void pm_write_html(const pm_report *report, pm_sink *sink) {
    g_autoptr(GArray) events = pm_report_events(report);
    g_autoptr(pm_stacks) stacks = pm_report_all_stacks(report);
    g_autoptr(pm_html_parts) parts =
        pm_html_parts_new(report, events, pm_stacks_threads(stacks)->len);
    const pm_labels *labels = pm_stacks_labels(stacks);
    page self = {
        .report = report,
        .events = events,
        .stacks = stacks,
        .parts = parts,
        .labels = labels,
        .frame_ids = g_new0(uint32_t, labels->count),
        .frame_labels = g_array_new(false, false, sizeof(uint32_t)),
        .last_callee = g_new0(uint32_t, labels->count + 1),
        .string_ids = g_new0(uint32_t, labels->strings->len),
        .path = g_array_new(false, false, sizeof(uint32_t)),
    };
    g_array_append_vals(self.path, &(uint32_t){0}, 1);
    for (int i = 0; i < STREAM_COUNT; i++) {
        pm_gzip_init(&self.streams[i]);
    }
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        put_stack(&self, stack);
    }
    write_page(&self, sink);

    g_free(self.frame_ids);
    g_array_unref(self.frame_labels);
    g_free(self.last_callee);
    g_free(self.string_ids);
    g_array_unref(self.path);
}
