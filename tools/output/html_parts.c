#include "output/html_parts.h"

#define FINEST_SLICE 10000000U
// What time may add to the parts that there would be without it. Each takes about four bytes.
#define MAX_TIMED_PARTS 500000U
#define MAX_SLICES (1U << 22)
#define DOUBLINGS 32
#define LEFT_OUT UINT32_MAX

typedef struct {
    uint32_t event, thread, slice;
    bool continues; // the part before it has the same stack, event and thread
    uint64_t samples, weight;
} page_part;

struct pm_html_parts {
    const pm_report *report;
    const GArray *events;
    uint32_t *page_event[PM_SIDES]; // by each side's event
    uint32_t *page_thread;          // by thread, plus one; 0 until it is used
    GArray *threads;
    uint32_t slices_in_one; // of the profile's, in one of the page's finest
    uint32_t last_slice;
    GArray *parts;
    GArray *ends; // guint, by stack: where its parts end
};

pm_html_parts *pm_html_parts_new(const pm_report *report, const GArray *events,
                                 guint thread_count) {
    uint64_t width = report->profile->slice_width;
    pm_html_parts made = {
        .report = report,
        .events = events,
        .page_thread = g_new0(uint32_t, thread_count),
        .threads = g_array_new(false, false, sizeof(uint32_t)),
        .slices_in_one = width > 0 && width < FINEST_SLICE ? (uint32_t)(FINEST_SLICE / width) : 1,
        .parts = g_array_new(false, false, sizeof(page_part)),
        .ends = g_array_new(false, false, sizeof(guint)),
    };
    for (int side = 0; side < PM_SIDES && pm_report_side(report, side); side++) {
        guint count = pm_report_side(report, side)->events->len;
        made.page_event[side] = g_new(uint32_t, count);
        for (guint i = 0; i < count; i++) {
            made.page_event[side][i] = LEFT_OUT;
        }
        for (guint i = 0; i < events->len; i++) {
            made.page_event[side][g_array_index(events, pm_report_event, i).of[side]] = i;
        }
    }
    return g_memdup2(&made, sizeof made);
}

void pm_html_parts_free(pm_html_parts *parts) {
    if (parts == NULL) {
        return;
    }
    for (int side = 0; side < PM_SIDES; side++) {
        g_free(parts->page_event[side]);
    }
    g_free(parts->page_thread);
    g_array_unref(parts->threads);
    g_array_unref(parts->parts);
    g_array_unref(parts->ends);
    g_free(parts);
}

static uint32_t thread_of(pm_html_parts *self, const pm_part *part) {
    if (self->report->baseline) {
        return part->side;
    }
    if (self->page_thread[part->thread] == 0) {
        self->page_thread[part->thread] = g_array_append_val(self->threads, part->thread)->len;
    }
    return self->page_thread[part->thread] - 1;
}

void pm_html_parts_add(pm_html_parts *parts, const pm_stack *stack) {
    page_part last = {.event = LEFT_OUT};
    for (const pm_part *part = stack->parts; part < stack->parts + stack->part_count; part++) {
        page_part added = {.event = parts->page_event[part->side][part->event],
                           .samples = part->samples,
                           .weight = part->weight};
        if (added.event != LEFT_OUT) {
            added.thread = thread_of(parts, part);
            added.slice = parts->report->baseline ? 0 : part->slice / parts->slices_in_one;
            added.continues = added.event == last.event && added.thread == last.thread;
            parts->last_slice = MAX(parts->last_slice, added.slice);
            last = *(page_part *)pm_array_extend(parts->parts, sizeof added) = added;
        }
    }
    g_array_append_val(parts->ends, parts->parts->len);
}

const GArray *pm_html_parts_threads(const pm_html_parts *parts) {
    return parts->threads;
}

// Two neighbours merge once the highest bit in which their slices differ is dropped.
static unsigned needed_doublings(const pm_html_parts *self) {
    const page_part *parts = &g_array_index(self->parts, page_part, 0);
    uint64_t merging_at[DOUBLINGS + 1] = {0};
    uint64_t timed = 0;
    for (guint i = 1; i < self->parts->len; i++) {
        if (parts[i].continues && parts[i].slice != parts[i - 1].slice) {
            merging_at[g_bit_storage(parts[i].slice ^ parts[i - 1].slice)]++;
            timed++;
        }
    }
    unsigned doublings = 0;
    while (timed > MAX_TIMED_PARTS || (uint64_t)self->last_slice >> doublings >= MAX_SLICES) {
        timed -= merging_at[++doublings];
    }
    return doublings;
}

// Returns how many are left.
static guint merge_parts(page_part *parts, guint count, unsigned doublings) {
    guint kept = 0;
    for (guint i = 0; i < count; i++) {
        parts[i].slice = (uint32_t)((uint64_t)parts[i].slice >> doublings);
        if (parts[i].continues && parts[i].slice == parts[kept - 1].slice) {
            parts[kept - 1].samples += parts[i].samples;
            parts[kept - 1].weight += parts[i].weight;
        } else {
            parts[kept++] = parts[i];
        }
    }
    return kept;
}

static void put_part(const pm_html_parts *self, const page_part *part, uint64_t last_slice,
                     pm_gzip *stream) {
    uint64_t slice = part->slice;
    pm_gzip_put_number(stream, part->event);
    pm_gzip_put_number(stream, part->thread);
    pm_gzip_put_number(stream, slice >= last_slice ? 2 * (slice - last_slice)
                                                   : 2 * (last_slice - slice) - 1);
    pm_gzip_put_number(stream, part->weight);
    uint32_t event = g_array_index(self->events, pm_report_event, part->event).of[PM_SIDE_PROFILE];
    if (pm_profile_event_at(self->report->profile, event)->elapsed) {
        pm_gzip_put_number(stream, part->samples);
    }
}

pm_html_parts_size pm_html_parts_write(pm_html_parts *parts, pm_gzip *stream) {
    unsigned doublings = needed_doublings(parts);
    uint64_t width = parts->report->baseline ? 0 : parts->report->profile->slice_width;
    pm_html_parts_size size = {.slice_width = width * parts->slices_in_one << doublings};
    size.is_coarser = size.slice_width > FINEST_SLICE;
    uint32_t last_slice = 0;
    guint start = 0;
    for (guint stack = 0; stack < parts->ends->len; stack++) {
        guint end = g_array_index(parts->ends, guint, stack);
        page_part *own = &g_array_index(parts->parts, page_part, start);
        guint count = merge_parts(own, end - start, doublings);
        pm_gzip_put_number(stream, count);
        for (guint i = 0; i < count; i++) {
            put_part(parts, &own[i], last_slice, stream);
            last_slice = own[i].slice;
        }
        size.count += count;
        start = end;
    }
    return size;
}
