#include "import/text/samples.h"

#include "base/batches.h"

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
    pm_batches *batches;

    // The receiver's.
    const batch *current;
    size_t samples_taken, numbers_taken;
    GArray *frames;
    const char *host;
};

static void clear_batch(void *data) {
    batch *it = data;
    g_clear_pointer(&it->samples, g_array_unref);
    g_clear_pointer(&it->numbers, g_array_unref);
    g_clear_pointer(&it->new_frames, g_array_unref);
}

static void empty(batch *it) {
    if (it->samples == NULL) {
        it->samples = g_array_new(FALSE, FALSE, sizeof(pm_script_sample));
        it->numbers = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), BATCH_SIZE);
        it->new_frames = g_array_new(FALSE, FALSE, sizeof(pm_script_frame));
    }
    g_array_set_size(it->samples, 0);
    g_array_set_size(it->numbers, 0);
    g_array_set_size(it->new_frames, 0);
    it->last = false;
}

// Returns whether another batch should follow.
static bool send_batch(pm_samples *samples) {
    batch *it = pm_batches_reserve(samples->batches);
    if (it == NULL) {
        return false;
    }
    empty(it);
    pm_script_sample sample;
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
    bool more = !it->last;
    pm_batches_send(samples->batches);
    return more;
}

static void *run(void *samples) {
    while (send_batch(samples)) {
    }
    return NULL;
}

static void next_batch(pm_samples *samples) {
    if (samples->thread == NULL) {
        send_batch(samples);
    }
    const batch *it = samples->current = pm_batches_receive(samples->batches);
    samples->samples_taken = 0;
    samples->numbers_taken = 0;
    g_array_append_vals(samples->frames, it->new_frames->data, it->new_frames->len);
}

pm_samples *pm_samples_new(pm_script *script, pm_lines *lines) {
    pm_samples *samples = g_new0(pm_samples, 1);
    samples->script = script;
    samples->lines = lines;
    samples->batches = pm_batches_new(BATCH_COUNT, sizeof(batch), clear_batch);
    samples->frames = g_array_new(FALSE, FALSE, sizeof(pm_script_frame));
    next_batch(samples);
    samples->host = pm_script_get_facts(script)->host;
    samples->thread = samples->current->last ? NULL : g_thread_try_new("text", run, samples, NULL);
    return samples;
}

void pm_samples_stop(pm_samples *samples) {
    pm_batches_stop(samples->batches);
    pm_source_cancel(samples->lines->source);
    g_clear_pointer(&samples->thread, g_thread_join);
}

void pm_samples_free(pm_samples *samples) {
    if (samples != NULL) {
        pm_samples_stop(samples);
        pm_batches_free(samples->batches);
        g_array_unref(samples->frames);
        g_free(samples);
    }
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

const char *pm_samples_host(const pm_samples *samples) {
    return samples->host;
}

const GArray *pm_samples_frames(const pm_samples *samples) {
    return samples->frames;
}
