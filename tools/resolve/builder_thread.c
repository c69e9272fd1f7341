#include "resolve/builder_thread.h"

#include "base/batches.h"
#include "resolve/namer.h"

#include <string.h>

enum {
    BATCH_WORDS = 32 << 10,
    // Enough for either side to run on while the other has a slow stretch.
    BATCHES = 32,
};

// An item is its kind, its struct and then a sample's steps.
typedef enum { ITEM_PLACE, ITEM_SAMPLE } item_kind;

typedef struct {
    uint32_t *words;
    size_t used, room;
} batch;

struct pm_builder_thread {
    pm_builder *builder;
    pm_namer *namer;
    pm_batches *batches;
    size_t sent;
    batch *filling;
    GThread *worker; // null until a batch is full
};

static void clear_batch(void *items) {
    g_free(((batch *)items)->words);
}

pm_builder_thread *pm_builder_thread_new(pm_profile *profile) {
    pm_builder_thread *thread = g_new0(pm_builder_thread, 1);
    thread->builder = pm_builder_new(profile);
    thread->namer = pm_namer_new(profile, thread->builder);
    thread->batches = pm_batches_new(BATCHES, sizeof(batch), clear_batch);
    thread->filling = pm_batches_reserve(thread->batches);
    return thread;
}

static void apply_batch(const pm_builder_thread *thread, batch *items) {
    pm_builder *builder = thread->builder;
    pm_namer *namer = thread->namer;
    for (size_t at = 0; at < items->used;) {
        item_kind kind = (item_kind)items->words[at++];
        if (kind == ITEM_PLACE) {
            pm_place place;
            memcpy(&place, &items->words[at], sizeof place);
            at += sizeof place / sizeof(uint32_t);
            pm_namer_define(namer, &place);
        } else {
            pm_counted_path sample;
            memcpy(&sample, &items->words[at], sizeof sample);
            at += sizeof sample / sizeof(uint32_t);
            sample.thread = pm_namer_thread(namer, sample.thread);
            pm_builder_add(builder, &sample, &items->words[at]);
            at += sample.path.added;
        }
    }
    items->used = 0;
}

static void *work(void *data) {
    const pm_builder_thread *thread = data;
    for (batch *items = NULL; (items = pm_batches_receive(thread->batches)) != NULL;) {
        apply_batch(thread, items);
    }
    return NULL;
}

static void hand_over(pm_builder_thread *thread) {
    if (thread->worker == NULL) {
        thread->worker = g_thread_try_new("builder", work, thread, NULL);
    }
    // Where no thread can be had, this one does the work.
    if (thread->worker == NULL) {
        apply_batch(thread, thread->filling);
        return;
    }
    pm_batches_send(thread->batches);
    thread->sent++;
    thread->filling = pm_batches_reserve(thread->batches);
}

void pm_builder_thread_await(pm_builder_thread *thread, size_t ticket) {
    pm_batches_await(thread->batches, MIN(ticket, thread->sent));
    if (ticket > thread->sent) {
        apply_batch(thread, thread->filling);
    }
}

static void join(pm_builder_thread *thread) {
    pm_batches_close(thread->batches);
    if (thread->worker != NULL) {
        g_thread_join(g_steal_pointer(&thread->worker));
    }
}

void pm_builder_thread_finish(pm_builder_thread *thread) {
    join(thread);
    apply_batch(thread, thread->filling);
    pm_builder_finish(thread->builder);
}

void pm_builder_thread_free(pm_builder_thread *thread) {
    if (thread == NULL) {
        return;
    }
    join(thread);
    pm_batches_free(thread->batches);
    pm_namer_free(thread->namer);
    pm_builder_free(thread->builder);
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

size_t pm_builder_thread_define(pm_builder_thread *thread, const pm_place *place) {
    put(thread, ITEM_PLACE, place, sizeof *place, NULL, 0);
    return thread->sent + 1;
}

void pm_builder_thread_add(pm_builder_thread *thread, const pm_counted_path *sample,
                           const pm_step_id *steps) {
    put(thread, ITEM_SAMPLE, sample, sizeof *sample, steps, sample->path.added);
}
