#include "profile/stacks.h"

#include "base/batches.h"
#include "profile/walk.h"

#include <stdlib.h>
#include <string.h>

// Large enough that the threads seldom meet, and small enough to stay in the cache.
#define BATCH_STACKS 2048
#define BATCH_COUNT 8

// The stacks' steps and parts lie one after the other.
typedef struct {
    pm_stack stacks[BATCH_STACKS];
    uint32_t count;
    GArray *steps, *counts, *parts;
} batch;

struct pm_stacks {
    const pm_profile *profiles[PM_SIDES];
    uint32_t events[PM_SIDES];
    unsigned style;
    pm_labels *labels;
    GArray *threads;
    uint32_t *of_thread[PM_SIDES];

    pm_tree_walk *walk;
    GThread *walker;
    pm_batches *batches;
    batch *filling; // the walker's
    batch *reading; // the reader's
    uint32_t read;
};

static int compare_threads(const void *left_thread, const void *right_thread) {
    const pm_thread *left = left_thread;
    const pm_thread *right = right_thread;
    const uint32_t keys[][2] = {
        {left->pid, right->pid},
        {left->tid, right->tid},
        {left->process_name, right->process_name},
        {left->name, right->name},
        {left->service, right->service},
        {left->container, right->container},
        {left->pod, right->pod},
        {left->unit, right->unit},
        {left->is_virtual, right->is_virtual},
    };
    return pm_compare_keys(keys, G_N_ELEMENTS(keys));
}

static pm_thread thread_of(const pm_stacks *stacks, int side, guint id) {
    pm_thread thread = g_array_index(stacks->profiles[side]->threads, pm_thread, id);
    pm_thread_renumber(&thread, stacks->labels->of_string[side]);
    return thread;
}

static void order_threads(pm_stacks *stacks) {
    stacks->threads = g_array_new(false, false, sizeof(pm_thread));
    for (int side = 0; side < PM_SIDES && stacks->profiles[side]; side++) {
        for (guint id = 0; id < stacks->profiles[side]->threads->len; id++) {
            pm_thread thread = thread_of(stacks, side, id);
            g_array_append_val(stacks->threads, thread);
        }
    }
    g_array_sort(stacks->threads, compare_threads);
    for (int side = 0; side < PM_SIDES && stacks->profiles[side]; side++) {
        stacks->of_thread[side] = g_new(uint32_t, stacks->profiles[side]->threads->len);
        for (guint id = 0; id < stacks->profiles[side]->threads->len; id++) {
            pm_thread thread = thread_of(stacks, side, id);
            g_array_binary_search(stacks->threads, &thread, compare_threads,
                                  &stacks->of_thread[side][id]);
        }
    }
}

static int compare_parts(const void *left_part, const void *right_part) {
    const pm_part *left = left_part;
    const pm_part *right = right_part;
    const uint32_t keys[][2] = {{left->event, right->event},
                                {left->thread, right->thread},
                                {left->slice, right->slice},
                                {left->side, right->side},
                                {left->state, right->state}};
    return pm_compare_keys(keys, G_N_ELEMENTS(keys));
}

// Returns how many distinct parts are left.
static uint32_t merge_parts(pm_part *parts, uint32_t count) {
    if (count < 2) {
        return count;
    }
    qsort(parts, count, sizeof *parts, compare_parts);
    uint32_t last = 0;
    for (uint32_t i = 1; i < count; i++) {
        if (compare_parts(&parts[last], &parts[i]) == 0) {
            parts[last].samples += parts[i].samples;
            parts[last].weight += parts[i].weight;
        } else {
            parts[++last] = parts[i];
        }
    }
    return last + 1;
}

// The counts are scattered in memory. Read in one short loop, their cache misses overlap.
static void fetch_parts(const pm_stacks *stacks, batch *done) {
    g_array_set_size(done->parts, done->counts->len);
    for (guint i = 0; i < done->counts->len; i++) {
        pm_count_id id = g_array_index(done->counts, pm_count_id, i);
        const pm_count *count =
            &g_array_index(stacks->profiles[id.side]->counts, pm_count, id.index);
        g_array_index(done->parts, pm_part, i) =
            (pm_part){.thread = stacks->of_thread[id.side][count->thread],
                      .slice = count->slice,
                      .event = count->event,
                      .side = id.side,
                      .state = count->state,
                      .samples = count->samples,
                      .weight = count->weight};
    }
}

static void hand_over(pm_stacks *stacks) {
    batch *done = stacks->filling;
    fetch_parts(stacks, done);
    pm_step *steps = &g_array_index(done->steps, pm_step, 0);
    pm_part *parts = &g_array_index(done->parts, pm_part, 0);
    for (pm_stack *stack = done->stacks; stack < done->stacks + done->count; stack++) {
        uint32_t fetched = stack->part_count;
        stack->steps = steps;
        stack->parts = parts;
        stack->part_count = merge_parts(parts, fetched);
        steps += stack->added;
        parts += fetched;
    }
    pm_batches_send(stacks->batches);
}

// Returns whether the reader still wants one.
static bool start_batch(pm_stacks *stacks) {
    batch *filling = stacks->filling = pm_batches_reserve(stacks->batches);
    if (filling == NULL) {
        return false;
    }
    if (filling->steps == NULL) {
        filling->steps = g_array_sized_new(false, false, sizeof(pm_step), 1);
        filling->counts = g_array_new(false, false, sizeof(pm_count_id));
        filling->parts = g_array_sized_new(false, false, sizeof(pm_part), 1);
    }
    filling->count = 0;
    g_array_set_size(filling->steps, 0);
    g_array_set_size(filling->counts, 0);
    return true;
}

static void clear_batch(void *data) {
    batch *used = data;
    g_clear_pointer(&used->steps, g_array_unref);
    g_clear_pointer(&used->counts, g_array_unref);
    g_clear_pointer(&used->parts, g_array_unref);
}

static bool keep_stack(const pm_stack *stack, const GArray *counts, void *data) {
    pm_stacks *stacks = data;
    batch *filling = stacks->filling;
    filling->stacks[filling->count] = *stack;
    filling->stacks[filling->count++].part_count = counts->len;
    g_array_append_vals(filling->steps, stack->steps, stack->added);
    g_array_append_vals(filling->counts, counts->data, counts->len);
    if (filling->count < BATCH_STACKS) {
        return true;
    }
    hand_over(stacks);
    return start_batch(stacks);
}

static gpointer link_trees(gpointer data) {
    const pm_stacks *stacks = data;
    return pm_tree_walk_new(stacks->profiles, stacks->events, stacks->style);
}

static gpointer walk_ahead(gpointer data) {
    pm_stacks *stacks = data;
    if (start_batch(stacks)) {
        pm_tree_walk_run(stacks->walk, stacks->labels, keep_stack, stacks);
    }
    if (stacks->filling != NULL && stacks->filling->count > 0) {
        hand_over(stacks);
    }
    pm_batches_close(stacks->batches);
    pm_tree_walk_free(stacks->walk);
    return NULL;
}

pm_stacks *pm_stacks_new(const pm_profile *profile, const pm_profile *baseline, unsigned style) {
    const uint32_t events[PM_SIDES] = {profile->shown, baseline ? baseline->shown : 0};
    return pm_stacks_of_events(profile, baseline, events, style);
}

pm_stacks *pm_stacks_of_events(const pm_profile *profile, const pm_profile *baseline,
                               const uint32_t events[PM_SIDES], unsigned style) {
    pm_stacks *stacks = g_new0(pm_stacks, 1);
    memcpy(stacks->events, events, sizeof stacks->events);
    stacks->profiles[PM_SIDE_PROFILE] = profile;
    stacks->profiles[PM_SIDE_BASELINE] = baseline;
    stacks->style = style;
    GThread *linker = g_thread_new("links", link_trees, stacks);
    stacks->labels = pm_labels_new(stacks->profiles, style);
    order_threads(stacks);
    stacks->walk = g_thread_join(linker);
    stacks->batches = pm_batches_new(BATCH_COUNT, sizeof(batch), clear_batch);
    stacks->walker = g_thread_new("stacks", walk_ahead, stacks);
    return stacks;
}

const pm_stack *pm_stacks_next(pm_stacks *stacks) {
    if (stacks->reading == NULL || stacks->read == stacks->reading->count) {
        stacks->reading = pm_batches_receive(stacks->batches);
        stacks->read = 0;
    }
    return stacks->reading != NULL ? &stacks->reading->stacks[stacks->read++] : NULL;
}

void pm_stacks_free(pm_stacks *stacks) {
    if (!stacks) {
        return;
    }
    pm_batches_stop(stacks->batches);
    g_thread_join(stacks->walker);
    pm_batches_free(stacks->batches);
    for (int side = 0; side < PM_SIDES; side++) {
        g_free(stacks->of_thread[side]);
    }
    g_array_unref(stacks->threads);
    pm_labels_free(stacks->labels);
    g_free(stacks);
}

const pm_labels *pm_stacks_labels(const pm_stacks *stacks) {
    return stacks->labels;
}

const GArray *pm_stacks_threads(const pm_stacks *stacks) {
    return stacks->threads;
}

uint64_t pm_profile_weight(const pm_profile *profile) {
    uint64_t weight = 0;
    for (guint i = 0; profile && i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        weight += count->event == profile->shown ? count->weight : 0;
    }
    return weight;
}
