#include "resolve/pipeline.h"

#include "base/batches.h"

#include <string.h>

enum {
    BATCH_WORDS = 32 << 10,
    BATCH_PLACES = 1024,
    // Enough for either side of a queue to run on while the other has a slow stretch.
    BATCHES = 16,
    SAMPLE_WORDS = sizeof(pm_counted_path) / sizeof(uint32_t),
};

typedef struct {
    GArray *places;
    GArray *definitions; // of those places
    GArray *frames;      // uint32_t: of those definitions, one after the other
    uint32_t *words;     // each sample, and then its steps
    size_t used, room;
} batch;

struct pm_pipeline {
    pm_profile *profile;
    pm_builder *builder;
    pm_batches *unnamed, *named;
    GThread *naming, *building; // null until a batch is full
    size_t sent;
    batch *filling;
};

static void clear_batch(void *data) {
    batch *items = data;
    g_clear_pointer(&items->places, g_array_unref);
    g_clear_pointer(&items->definitions, g_array_unref);
    g_clear_pointer(&items->frames, g_array_unref);
    g_free(items->words);
}

static void start_batch(pm_pipeline *pipeline) {
    batch *items = pipeline->filling = pm_batches_reserve(pipeline->unnamed);
    if (items->places == NULL) {
        items->places = g_array_new(FALSE, FALSE, sizeof(pm_place));
        items->definitions = g_array_new(FALSE, FALSE, sizeof(pm_definition));
        items->frames = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);
    }
    items->places->len = items->definitions->len = items->frames->len = 0;
    items->used = 0;
}

pm_pipeline *pm_pipeline_new(pm_profile *profile) {
    pm_pipeline *pipeline = g_new(pm_pipeline, 1);
    *pipeline = (pm_pipeline){.profile = profile,
                              .builder = pm_builder_new(profile),
                              .unnamed = pm_batches_new(BATCHES, sizeof(batch), clear_batch),
                              .named = pm_batches_new(BATCHES, sizeof(batch), clear_batch)};
    start_batch(pipeline);
    return pipeline;
}

static void name_batch(pm_profile *profile, const batch *items) {
    for (guint i = 0; i < items->places->len; i++) {
        pm_definition definition =
            pm_place_name(&g_array_index(items->places, pm_place, i), profile, items->frames);
        g_array_append_val(items->definitions, definition);
    }
}

static void build_batch(pm_builder *builder, const batch *items) {
    const uint32_t *frames = &g_array_index(items->frames, uint32_t, 0);
    for (guint i = 0; i < items->definitions->len; i++) {
        const pm_definition *definition = &g_array_index(items->definitions, pm_definition, i);
        pm_builder_define(builder, definition, frames);
        frames += definition->count;
    }
    for (size_t at = 0; at < items->used;) {
        pm_counted_path sample;
        memcpy(&sample, &items->words[at], sizeof sample);
        pm_builder_add(builder, &sample, &items->words[at + SAMPLE_WORDS]);
        at += SAMPLE_WORDS + sample.path.added;
    }
}

static void *name_all(void *data) {
    const pm_pipeline *pipeline = data;
    for (batch *items = NULL; (items = pm_batches_receive(pipeline->unnamed)) != NULL;) {
        name_batch(pipeline->profile, items);
        batch *next = pm_batches_reserve(pipeline->named);
        batch spare = *next;
        *next = *items;
        *items = spare;
        pm_batches_send(pipeline->named);
    }
    pm_batches_close(pipeline->named);
    return NULL;
}

static void *build_all(void *data) {
    const pm_pipeline *pipeline = data;
    for (const batch *items = NULL; (items = pm_batches_receive(pipeline->named)) != NULL;) {
        build_batch(pipeline->builder, items);
    }
    return NULL;
}

static void hand_over(pm_pipeline *pipeline) {
    if (pipeline->naming == NULL) {
        pipeline->naming = g_thread_new("namer", name_all, pipeline);
        pipeline->building = g_thread_new("builder", build_all, pipeline);
    }
    pm_batches_send(pipeline->unnamed);
    pipeline->sent++;
    start_batch(pipeline);
}

void pm_pipeline_await(pm_pipeline *pipeline, size_t ticket) {
    if (pipeline->naming == NULL) {
        name_batch(pipeline->profile, pipeline->filling);
        build_batch(pipeline->builder, pipeline->filling);
        start_batch(pipeline);
        return;
    }
    if (ticket > pipeline->sent) {
        hand_over(pipeline);
    }
    pm_batches_await(pipeline->unnamed, MIN(ticket, pipeline->sent));
}

static void join(pm_pipeline *pipeline) {
    pm_batches_close(pipeline->unnamed);
    if (pipeline->naming != NULL) {
        g_thread_join(g_steal_pointer(&pipeline->naming));
        g_thread_join(g_steal_pointer(&pipeline->building));
    }
}

void pm_pipeline_finish(pm_pipeline *pipeline) {
    pm_pipeline_await(pipeline, SIZE_MAX);
    join(pipeline);
    pm_builder_finish(pipeline->builder);
}

void pm_pipeline_free(pm_pipeline *pipeline) {
    if (pipeline == NULL) {
        return;
    }
    join(pipeline);
    pm_batches_free(pipeline->unnamed);
    pm_batches_free(pipeline->named);
    pm_builder_free(pipeline->builder);
    g_free(pipeline);
}

size_t pm_pipeline_define(pm_pipeline *pipeline, const pm_place *place) {
    if (pipeline->filling->places->len == BATCH_PLACES) {
        hand_over(pipeline);
    }
    g_array_append_vals(pipeline->filling->places, place, 1);
    return pipeline->sent + 1;
}

void pm_pipeline_add(pm_pipeline *pipeline, const pm_counted_path *sample,
                     const pm_step_id *steps) {
    size_t words = SAMPLE_WORDS + sample->path.added;
    if (pipeline->filling->used > 0 && pipeline->filling->used + words > pipeline->filling->room) {
        hand_over(pipeline);
    }
    batch *items = pipeline->filling;
    if (words > items->room) {
        items->room = MAX(words, BATCH_WORDS);
        items->words = g_renew(uint32_t, items->words, items->room);
    }
    uint32_t *out = &items->words[items->used];
    memcpy(out, sample, sizeof *sample);
    for (size_t i = 0; i < sample->path.added; i++) {
        out[SAMPLE_WORDS + i] = steps[i];
    }
    items->used += words;
}
