#include "import/text/samples.h"

enum {
    BATCH_COUNT = 4,
    BATCH_SIZE = 1 << 16, // samples and frames together
};

typedef struct {
    GArray *samples;    // pm_script_sample, whose own `frames` is not set yet
    GArray *numbers;    // of their frames, one sample after the other
    GArray *new_frames; // pm_script_frame: those that no earlier batch has
    double progress;
    bool last;
} batch;

struct pm_samples {
    // The thread's.
    pm_script *script;
    pm_lines *lines;
    uint32_t frames_sent;

    GThread *thread; // null for a short text, and when the system has none to spare
    GAsyncQueue *full, *empty;
    gint stopping;
    batch batches[BATCH_COUNT];

    // The receiver's.
    batch *current;
    size_t samples_taken, numbers_taken;
    GArray *frames;
};

static void fill(pm_samples *samples, batch *it) {
    g_array_set_size(it->samples, 0);
    g_array_set_size(it->numbers, 0);
    g_array_set_size(it->new_frames, 0);
    pm_script_sample sample;
    it->last = g_atomic_int_get(&samples->stopping);
    while (!it->last && it->samples->len + it->numbers->len < BATCH_SIZE) {
        it->last = !pm_script_next(samples->script, &sample);
        if (!it->last) {
            g_array_append_val(it->samples, sample);
            g_array_append_vals(it->numbers, sample.frames, (guint)sample.depth);
        }
    }
    while (samples->frames_sent < pm_script_frame_count(samples->script)) {
        pm_script_frame frame = pm_script_frame_at(samples->script, samples->frames_sent++);
        g_array_append_val(it->new_frames, frame);
    }
    it->progress = pm_lines_progress(samples->lines);
}

static void *run(void *data) {
    pm_samples *samples = data;
    for (bool last = false; !last;) {
        batch *it = g_async_queue_pop(samples->empty);
        fill(samples, it);
        last = it->last;
        g_async_queue_push(samples->full, it);
    }
    return NULL;
}

static void start_on(pm_samples *samples, batch *it) {
    samples->current = it;
    samples->samples_taken = 0;
    samples->numbers_taken = 0;
    g_array_append_vals(samples->frames, it->new_frames->data, it->new_frames->len);
}

pm_samples *pm_samples_new(pm_script *script, pm_lines *lines) {
    pm_samples *samples = g_new0(pm_samples, 1);
    samples->script = script;
    samples->lines = lines;
    samples->full = g_async_queue_new();
    samples->empty = g_async_queue_new();
    samples->frames = g_array_new(FALSE, FALSE, sizeof(pm_script_frame));
    for (batch *it = samples->batches; it < samples->batches + BATCH_COUNT; it++) {
        it->samples = g_array_new(FALSE, FALSE, sizeof(pm_script_sample));
        it->numbers = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), BATCH_SIZE);
        it->new_frames = g_array_new(FALSE, FALSE, sizeof(pm_script_frame));
        g_async_queue_push(samples->empty, it);
    }
    batch *first = g_async_queue_pop(samples->empty);
    fill(samples, first);
    start_on(samples, first);
    samples->thread = first->last ? NULL : g_thread_try_new("text", run, samples, NULL);
    return samples;
}

static void next_batch(pm_samples *samples) {
    batch *it = samples->current;
    if (samples->thread != NULL) {
        g_async_queue_push(samples->empty, it);
        it = g_async_queue_pop(samples->full);
    } else {
        fill(samples, it);
    }
    start_on(samples, it);
}

void pm_samples_stop(pm_samples *samples) {
    g_atomic_int_set(&samples->stopping, true);
    pm_source_cancel(samples->lines->source);
    while (!samples->current->last) {
        next_batch(samples);
    }
    g_clear_pointer(&samples->thread, g_thread_join);
}

void pm_samples_free(pm_samples *samples) {
    if (samples == NULL) {
        return;
    }
    pm_samples_stop(samples);
    for (batch *it = samples->batches; it < samples->batches + BATCH_COUNT; it++) {
        g_array_unref(it->samples);
        g_array_unref(it->numbers);
        g_array_unref(it->new_frames);
    }
    g_async_queue_unref(samples->full);
    g_async_queue_unref(samples->empty);
    g_array_unref(samples->frames);
    g_free(samples);
}

const pm_script_sample *pm_samples_next(pm_samples *samples) {
    while (samples->samples_taken == samples->current->samples->len) {
        if (samples->current->last) {
            return NULL;
        }
        next_batch(samples);
    }
    const batch *it = samples->current;
    pm_script_sample *sample =
        &g_array_index(it->samples, pm_script_sample, samples->samples_taken++);
    sample->frames = &g_array_index(it->numbers, uint32_t, samples->numbers_taken);
    samples->numbers_taken += sample->depth;
    return sample;
}

double pm_samples_progress(const pm_samples *samples) {
    return samples->current->progress;
}

const GArray *pm_samples_frames(const pm_samples *samples) {
    return samples->frames;
}
