#include "resolve/builder_thread.h"

#include "base/batches.h"

#include <string.h>

enum {
    BATCH_WORDS = 32 << 10,
    // Enough for either side to run on while the other has a slow stretch.
    BATCHES = 32,
};

// An item is its kind, its struct and then its frames or steps.
typedef enum { ITEM_DEFINITION, ITEM_SAMPLE } item_kind;

typedef struct {
    uint32_t *words;
    size_t used, room;
} batch;

struct pm_builder_thread {
    pm_builder *builder;
    pm_batches *batches;
    batch *filling;
    GThread *worker; // null until a batch is full
};

static void clear_batch(void *items) {
    g_free(((batch *)items)->words);
}

pm_builder_thread *pm_builder_thread_new(pm_builder *builder) {
    pm_builder_thread *thread = g_new0(pm_builder_thread, 1);
    thread->builder = builder;
    thread->batches = pm_batches_new(BATCHES, sizeof(batch), clear_batch);
    thread->filling = pm_batches_reserve(thread->batches);
    return thread;
}

static void apply_batch(pm_builder *builder, batch *items) {
    for (size_t at = 0; at < items->used;) {
        item_kind kind = (item_kind)items->words[at++];
        if (kind == ITEM_DEFINITION) {
            pm_definition definition;
            memcpy(&definition, &items->words[at], sizeof definition);
            at += sizeof definition / sizeof(uint32_t);
            pm_builder_define(builder, &definition, &items->words[at]);
            at += definition.count;
        } else {
            pm_counted_path sample;
            memcpy(&sample, &items->words[at], sizeof sample);
            at += sizeof sample / sizeof(uint32_t);
            pm_builder_add(builder, &sample, &items->words[at]);
            at += sample.path.added;
        }
    }
    items->used = 0;
}

static void *work(void *data) {
    const pm_builder_thread *thread = data;
    for (batch *items = NULL; (items = pm_batches_receive(thread->batches)) != NULL;) {
        apply_batch(thread->builder, items);
    }
    return NULL;
}

static void hand_over(pm_builder_thread *thread) {
    if (thread->worker == NULL) {
        thread->worker = g_thread_try_new("builder", work, thread, NULL);
    }
    // Where no thread can be had, this one does the work.
    if (thread->worker == NULL) {
        apply_batch(thread->builder, thread->filling);
        return;
    }
    pm_batches_send(thread->batches);
    thread->filling = pm_batches_reserve(thread->batches);
}

void pm_builder_thread_join(pm_builder_thread *thread) {
    if (thread == NULL) {
        return;
    }
    pm_batches_close(thread->batches);
    if (thread->worker != NULL) {
        g_thread_join(thread->worker);
    }
    apply_batch(thread->builder, thread->filling);
    pm_batches_free(thread->batches);
    g_free(thread);
}

static inline void put(pm_builder_thread *thread, item_kind kind, const void *head,
                       size_t head_size, const uint32_t *rest, size_t count) {
    size_t words = 1 + head_size / sizeof(uint32_t) + count;
    if (thread->filling->used > 0 && thread->filling->used + words > thread->filling->room) {
        hand_over(thread);
    }
    batch *items = thread->filling;
    if (words > items->room) {
        items->room = MAX(words, BATCH_WORDS);
        items->words = g_renew(uint32_t, items->words, items->room);
    }
    uint32_t *out = &items->words[items->used];
    out[0] = kind;
    memcpy(out + 1, head, head_size);
    out += words - count;
    for (size_t i = 0; i < count; i++) {
        out[i] = rest[i];
    }
    items->used += words;
}

void pm_builder_thread_define(pm_builder_thread *thread, const pm_definition *definition,
                              const uint32_t *frames) {
    put(thread, ITEM_DEFINITION, definition, sizeof *definition, frames, definition->count);
}

void pm_builder_thread_add(pm_builder_thread *thread, const pm_counted_path *sample,
                           const pm_step_id *steps) {
    put(thread, ITEM_SAMPLE, sample, sizeof *sample, steps, sample->path.added);
}
