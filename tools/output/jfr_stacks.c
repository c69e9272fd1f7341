#include "output/jfr_stacks.h"

#include "output/jfr_types.h"
#include "output/prefix_buffer.h"

#define BLOCK_SIZE ((size_t)256 << 10)

// Of a label's frame, in `encodings`.
typedef struct {
    uint32_t start, size; // a size of 0 until it is needed
} encoding;

typedef struct {
    uint32_t shared, added;
    uint32_t size; // of all its frames
    bool truncated;
} trace;

// A frame of the last stack.
typedef struct {
    uint32_t label;
    uint32_t size; // of it and its callers
} level;

struct pm_jfr_stacks {
    const pm_labels *labels;
    pm_jfr_frame_encoder encode;
    void *data;
    GString *encodings;
    encoding *of_label;
    GArray *traces;
    GArray *added; // uint32_t: their labels, one trace after the other
    GArray *levels;
    GString *head; // of the last trace
    uint64_t size;
};

pm_jfr_stacks *pm_jfr_stacks_new(const pm_labels *labels, pm_jfr_frame_encoder encode, void *data) {
    pm_jfr_stacks *self = g_new(pm_jfr_stacks, 1);
    *self = (pm_jfr_stacks){.labels = labels,
                            .encode = encode,
                            .data = data,
                            .encodings = g_string_new(NULL),
                            .of_label = g_new0(encoding, labels->count),
                            .traces = g_array_new(false, false, sizeof(trace)),
                            .added = g_array_new(false, false, sizeof(uint32_t)),
                            .levels = g_array_new(false, false, sizeof(level)),
                            .head = g_string_new(NULL)};
    return self;
}

void pm_jfr_stacks_free(pm_jfr_stacks *stacks) {
    if (stacks == NULL) {
        return;
    }
    g_string_free(stacks->encodings, true);
    g_free(stacks->of_label);
    g_array_unref(stacks->traces);
    g_array_unref(stacks->added);
    g_array_unref(stacks->levels);
    g_string_free(stacks->head, true);
    g_free(stacks);
}

// What comes before the frames.
static void put_head(GString *out, uint32_t id, const trace *of) {
    const uint64_t fields[] = {id, of->truncated, of->shared + of->added};
    pm_jfr_put_numbers(out, fields, G_N_ELEMENTS(fields));
}

static uint32_t encoded_size(pm_jfr_stacks *self, uint32_t label) {
    encoding *known = &self->of_label[label];
    if (known->size == 0) {
        known->start = (uint32_t)self->encodings->len;
        self->encode(label, self->encodings, self->data);
        known->size = (uint32_t)self->encodings->len - known->start;
    }
    return known->size;
}

static uint32_t count_shared(const GArray *levels, const pm_step *steps, size_t count) {
    uint32_t shared = 0;
    while (shared < MIN(count, levels->len) &&
           g_array_index(levels, level, shared).label == steps[shared].label) {
        shared++;
    }
    return shared;
}

uint32_t pm_jfr_stacks_add(pm_jfr_stacks *stacks, const pm_step *steps, size_t count) {
    const pm_labels *labels = stacks->labels;
    const char *outermost =
        count > 0 ? pm_labels_string(labels, labels->items[steps[0].label].name) : "";
    trace made = {.shared = count_shared(stacks->levels, steps, count),
                  .truncated = strcmp(outermost, PM_NAME_TRUNCATED) == 0};
    made.added = (uint32_t)count - made.shared;
    made.size = made.shared > 0 ? g_array_index(stacks->levels, level, made.shared - 1).size : 0;
    g_array_set_size(stacks->levels, (guint)count);
    for (size_t i = made.shared; i < count; i++) {
        made.size += encoded_size(stacks, steps[i].label);
        g_array_index(stacks->levels, level, i) = (level){steps[i].label, made.size};
        *(uint32_t *)pm_array_extend(stacks->added, sizeof(uint32_t)) = steps[i].label;
    }
    uint32_t id = g_array_append_val(stacks->traces, made)->len;
    put_head(g_string_truncate(stacks->head, 0), id, &made);
    stacks->size += stacks->head->len + made.size;
    return id;
}

uint32_t pm_jfr_stacks_count(const pm_jfr_stacks *stacks) {
    return stacks->traces->len;
}

uint64_t pm_jfr_stacks_size(const pm_jfr_stacks *stacks) {
    return stacks->size;
}

// Puts the frames that a trace adds, whose labels start at `first`, in front of its callers.
static const uint8_t *encode_frames(const pm_jfr_stacks *self, const trace *of, guint first,
                                    pm_prefix_buffer *frames) {
    uint8_t *start = pm_prefix_buffer_last(frames, of->size);
    uint8_t *at = start;
    for (guint i = first + of->added; i > first; i--) {
        encoding frame = self->of_label[g_array_index(self->added, uint32_t, i - 1)];
        at = mempcpy(at, self->encodings->str + frame.start, frame.size);
    }
    return start;
}

void pm_jfr_stacks_write(const pm_jfr_stacks *stacks, pm_sink *sink) {
    g_autoptr(GString) block = g_string_new(NULL);
    pm_prefix_buffer frames = {0};
    guint first = 0;
    bool is_wanted = true;
    for (guint i = 0; i < stacks->traces->len && is_wanted; i++) {
        const trace *each = &g_array_index(stacks->traces, trace, i);
        put_head(block, i + 1, each);
        g_string_append_len(block, (const char *)encode_frames(stacks, each, first, &frames),
                            each->size);
        first += each->added;
        if (block->len >= BLOCK_SIZE || i + 1 == stacks->traces->len) {
            is_wanted = pm_sink_write(sink, block->str, block->len);
            g_string_truncate(block, 0);
        }
    }
    pm_prefix_buffer_clear(&frames);
}
