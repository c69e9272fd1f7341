#include "resolve/conveyor.h"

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

struct pm_conveyor {
    pm_builder *builder;
    batch *filling;
    GThreadPool *worker; // one thread, so batches keep their order
    GAsyncQueue *empty;  // batches that the worker is done with
    unsigned away;       // batches that were handed over and not taken back
};

static void free_batch(void *data) {
    batch *items = data;
    g_free(items->words);
    g_free(items);
}

pm_conveyor *pm_conveyor_new(pm_builder *builder) {
    pm_conveyor *conveyor = g_new(pm_conveyor, 1);
    *conveyor = (pm_conveyor){
        .builder = builder, .filling = g_new0(batch, 1), .empty = g_async_queue_new()};
    return conveyor;
}

void pm_conveyor_free(pm_conveyor *conveyor) {
    if (conveyor == NULL) {
        return;
    }
    pm_conveyor_drain(conveyor);
    if (conveyor->worker != NULL) {
        g_thread_pool_free(conveyor->worker, FALSE, TRUE);
    }
    free_batch(conveyor->filling);
    g_async_queue_unref(conveyor->empty);
    g_free(conveyor);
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
            uint32_t stack = pm_builder_place(builder, &sample.path, &items->words[at]);
            pm_builder_count(builder, stack, sample.thread, sample.time, 1, sample.weight);
            at += sample.path.added;
        }
    }
    items->used = 0;
}

static void work(void *items, void *data) {
    pm_conveyor *conveyor = data;
    apply_batch(conveyor->builder, items);
    g_async_queue_push(conveyor->empty, items);
}

static batch *take_empty(pm_conveyor *conveyor) {
    batch *items = conveyor->away >= BATCHES ? g_async_queue_pop(conveyor->empty)
                                             : g_async_queue_try_pop(conveyor->empty);
    if (items != NULL) {
        conveyor->away--;
        return items;
    }
    return g_new0(batch, 1);
}

static void hand_over(pm_conveyor *conveyor) {
    if (conveyor->worker == NULL) {
        conveyor->worker = g_thread_pool_new(work, conveyor, 1, TRUE, NULL);
    }
    // Where no thread can be had, this one does the work.
    if (g_thread_pool_get_num_threads(conveyor->worker) == 0) {
        apply_batch(conveyor->builder, conveyor->filling);
        return;
    }
    g_thread_pool_push(conveyor->worker, conveyor->filling, NULL);
    conveyor->away++;
    conveyor->filling = take_empty(conveyor);
}

static inline void put(pm_conveyor *conveyor, item_kind kind, const void *head, size_t head_size,
                       const uint32_t *rest, size_t count) {
    size_t words = 1 + head_size / sizeof(uint32_t) + count;
    if (conveyor->filling->used > 0 && conveyor->filling->used + words > conveyor->filling->room) {
        hand_over(conveyor);
    }
    batch *items = conveyor->filling;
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

void pm_conveyor_define(pm_conveyor *conveyor, const pm_definition *definition,
                        const uint32_t *frames) {
    put(conveyor, ITEM_DEFINITION, definition, sizeof *definition, frames, definition->count);
}

void pm_conveyor_count(pm_conveyor *conveyor, const pm_counted_path *sample,
                       const pm_step_id *steps) {
    put(conveyor, ITEM_SAMPLE, sample, sizeof *sample, steps, sample->path.added);
}

void pm_conveyor_drain(pm_conveyor *conveyor) {
    for (; conveyor->away > 0; conveyor->away--) {
        free_batch(g_async_queue_pop(conveyor->empty));
    }
    apply_batch(conveyor->builder, conveyor->filling);
}
