// Folded text does not say what its counts are, and only all of them together can tell. So it is
// read whole, keeping what each stack adds to the one before, and then given out.
#include "import/text/sources.h"

#include "base/error.h"
#include "import/text/folded.h"
#include "import/text/folded_counts.h"
#include "import/text/frame_text.h"

typedef struct {
    uint32_t shared, added;
    pm_folded_count count;
} stack_change;

typedef struct {
    pm_record_source source;
    GArray *changes; // stack_change
    GArray *added;   // their frames, one change after the other
    guint changes_given, added_given;
    GArray *stack; // the last one given out
    pm_folded_counts counts;
} folded_source;

typedef struct {
    pm_recording *recording;
    pm_folded *folded;
    pm_frame_reader reader;
    GArray *frames; // for each text, its frame in each role, plus one; 0 until it is needed
} frame_cache;

static uint32_t add_frame(frame_cache *cache, const char *text, pm_frame_role role) {
    pm_frame_spec spec = pm_frame_reader_read(&cache->reader, text, role);
    return pm_recording_add_frame(cache->recording, &spec);
}

static inline uint32_t frame_of(frame_cache *cache, uint32_t text, size_t depth) {
    pm_frame_role role = MIN(depth, PM_AS_CODE);
    size_t index = (size_t)text * PM_FRAME_ROLES + role;
    if (index >= cache->frames->len) {
        g_array_set_size(cache->frames, (guint)index + 1);
    }
    uint32_t *frame = &g_array_index(cache->frames, uint32_t, index);
    if (*frame == 0) {
        *frame = add_frame(cache, pm_folded_frame(cache->folded, text), role) + 1;
    }
    return *frame - 1;
}

static void keep_stack(folded_source *self, frame_cache *cache, const pm_folded_stack *stack) {
    stack_change change = {(uint32_t)stack->shared, (uint32_t)(stack->depth - stack->shared),
                           stack->count};
    guint start = self->added->len;
    g_array_set_size(self->added, start + change.added);
    for (uint32_t i = 0; i < change.added; i++) {
        size_t depth = stack->shared + i;
        g_array_index(self->added, uint32_t, start + i) =
            frame_of(cache, stack->frames[depth], depth);
    }
    g_array_append_val(self->changes, change);
}

static bool read_stacks(folded_source *self, pm_lines *lines, const pm_text_options *options,
                        GError **error) {
    g_autoptr(pm_folded) folded = pm_folded_new(lines);
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    frame_cache cache = {.recording = self->source.recording, .folded = folded, .frames = frames};
    pm_frame_reader_init(&cache.reader, options->folded_signatures);
    double reported = 0;
    pm_folded_stack stack;
    while (pm_folded_next(folded, &stack)) {
        pm_folded_counts_see(&self->counts, &stack.count, lines->number);
        keep_stack(self, &cache, &stack);
        pm_text_report_progress(options, pm_lines_progress(lines), &reported);
    }
    pm_frame_reader_clear(&cache.reader);
    return pm_text_finish(lines, self->source.recording, error) &&
           pm_folded_counts_settle(&self->counts, lines->name, error);
}

static void describe_event(folded_source *self, const char *name, bool by_samples) {
    bool counted = by_samples || pm_folded_counts_are_samples(&self->counts);
    pm_recording_add_event(self->source.recording,
                           &(pm_event){.name = "",
                                       .unit = counted ? PM_PERIOD_SAMPLES : PM_PERIOD_EVENTS,
                                       .weighted = !counted,
                                       .uncounted = !counted});
    if (self->counts.scale > 1) {
        g_ptr_array_add(self->source.recording->warnings,
                        g_strdup_printf("the counts of %s have fractions, so they were multiplied "
                                        "by %" G_GUINT64_FORMAT,
                                        name, self->counts.scale));
    }
}

static void apply_change(folded_source *self, const stack_change *change) {
    g_array_set_size(self->stack, change->shared);
    if (change->added > 0) {
        g_array_append_vals(self->stack, &g_array_index(self->added, uint32_t, self->added_given),
                            change->added);
    }
    self->added_given += change->added;
}

static pm_read_status next(pm_record_source *source, G_GNUC_UNUSED uint64_t horizon,
                           pm_record *record, G_GNUC_UNUSED GError **error) {
    folded_source *self = (folded_source *)source;
    const pm_event *event = g_ptr_array_index(source->recording->events, 0);
    while (self->changes_given < self->changes->len) {
        const stack_change *change =
            &g_array_index(self->changes, stack_change, self->changes_given++);
        apply_change(self, change);
        uint64_t weight = pm_folded_counts_weight(&self->counts, &change->count);
        if (weight > 0) {
            *record = (pm_record){.kind = PM_RECORD_SAMPLE,
                                  .sample = {.period = weight,
                                             .count = event->uncounted ? 1 : weight,
                                             .form = PM_STACK_NAMES,
                                             .names = (const uint32_t *)self->stack->data,
                                             .name_count = self->stack->len}};
            return PM_READ_RECORD;
        }
    }
    return PM_READ_END;
}

static void free_source(pm_record_source *source) {
    folded_source *self = (folded_source *)source;
    g_array_unref(self->changes);
    g_array_unref(self->added);
    g_array_unref(self->stack);
    pm_recording_free(source->recording);
    g_free(self);
}

pm_record_source *pm_folded_source_new(pm_lines *lines, const pm_text_options *options,
                                       GError **error) {
    g_autoptr(pm_lines) own_lines = lines;
    folded_source *self = g_new(folded_source, 1);
    *self = (folded_source){.source = {pm_recording_new(), next, free_source},
                            .changes = g_array_new(FALSE, FALSE, sizeof(stack_change)),
                            .added = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    self->source.recording->folded = true;
    self->source.recording->recorder = PM_RECORDER_UNKNOWN;
    if (!read_stacks(self, own_lines, options, error)) {
        free_source(&self->source);
        return NULL;
    }
    describe_event(self, own_lines->name, options->by_samples);
    return &self->source;
}
