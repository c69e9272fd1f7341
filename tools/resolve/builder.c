#include "resolve/builder.h"

#include "resolve/callers.h"

// Marks a stack that is a node of the side tree. That tree's first level is labelled with nodes of
// the profile, its second with the step that led there, and the rest with the tail's steps.
#define IN_TAIL (1U << 31)

typedef struct {
    uint32_t stack;
    pm_step_id step;
} lane_step;

typedef struct {
    lane_step *steps;
    uint32_t room;
} lane;

// Counting is two cache misses that nothing waits for. Made in a row, many of them overlap.
enum { COUNT_BATCH = 256 };

typedef struct {
    uint32_t stack, thread;
    uint64_t time, samples, weight;
} due_count;

struct pm_builder {
    pm_profile *profile;
    pm_meanings meanings;
    pm_calls calls;
    pm_tree tails;
    pm_counts tail_counts;
    uint32_t *placed; // by node of `tails`: the profile's node
    unsigned dues;
    due_count due[COUNT_BATCH];
    lane lanes[PM_LANES];
};

pm_builder *pm_builder_new(pm_profile *profile) {
    pm_builder *builder = g_new0(pm_builder, 1);
    builder->profile = profile;
    pm_meanings_init(&builder->meanings);
    pm_tree_init(&builder->tails);
    pm_counts_init(&builder->tail_counts, (profile->detail & PM_DETAIL_TIME) != 0);
    return builder;
}

void pm_builder_free(pm_builder *builder) {
    if (builder == NULL) {
        return;
    }
    for (size_t i = 0; i < PM_LANES; i++) {
        g_free(builder->lanes[i].steps);
    }
    pm_meanings_clear(&builder->meanings);
    pm_table_clear(&builder->calls.seen);
    pm_tree_clear(&builder->tails);
    pm_counts_clear(&builder->tail_counts);
    g_free(builder->placed);
    g_free(builder);
}

void pm_builder_define(pm_builder *builder, const pm_definition *definition,
                       const uint32_t *frames) {
    pm_meanings_define(&builder->meanings, definition, frames);
}

static inline uint32_t add_frames(pm_builder *builder, uint32_t node, pm_step_id step) {
    const pm_meaning *meaning = pm_meaning_of(&builder->meanings, pm_step_location(step));
    const uint32_t *frames = pm_meaning_frames(&builder->meanings, meaning);
    uint32_t last = meaning->count - 1;
    for (uint32_t i = 0; i <= last; i++) {
        node = pm_profile_add_node(builder->profile, node,
                                   i == last && step & PM_STEP_INNERMOST ? meaning->innermost
                                                                         : frames[i]);
    }
    return node;
}

static uint32_t add_to_tail(pm_builder *builder, lane_step outer, pm_step_id step) {
    pm_tree *tails = &builder->tails;
    uint32_t node = outer.stack & ~IN_TAIL;
    if (!(outer.stack & IN_TAIL)) {
        // Only a gap depends on its call site.
        node = pm_tree_child(tails, pm_tree_child(tails, PM_ROOT, node),
                             pm_step_is_gap(step) ? outer.step : 0);
    }
    return IN_TAIL | pm_tree_child(tails, node, step);
}

uint32_t pm_builder_place(pm_builder *builder, const pm_path *path, const pm_step_id *steps) {
    lane *own = &builder->lanes[path->lane];
    if (path->kept + path->added > own->room) {
        own->room = (path->kept + path->added) * 2;
        own->steps = g_renew(lane_step, own->steps, own->room);
    }
    pm_meanings *meanings = &builder->meanings;
    for (uint32_t i = 0; i < path->added; i++) {
        __builtin_prefetch(pm_meaning_of(meanings, pm_step_location(steps[i])));
    }
    lane_step at = path->kept > 0 ? own->steps[path->kept - 1] : (lane_step){PM_ROOT, 0};
    for (uint32_t i = 0; i < path->added; i++) {
        const pm_meaning *meaning = pm_meaning_of(meanings, pm_step_location(steps[i]));
        if (meaning->count > 0 || pm_step_is_gap(steps[i])) {
            pm_calls_see(&builder->calls, meanings, pm_step_location(at.step), meaning->function);
        }
        at.stack = meaning->count == 0 || at.stack & IN_TAIL
                       ? add_to_tail(builder, at, steps[i])
                       : add_frames(builder, at.stack, steps[i]);
        at.step = steps[i];
        own->steps[path->kept + i] = at;
    }
    return at.stack;
}

static pm_counts *counts_of(pm_builder *builder, uint32_t stack) {
    return stack & IN_TAIL ? &builder->tail_counts : &builder->profile->counter;
}

static void count_due(pm_builder *builder) {
    const due_count *end = builder->due + builder->dues;
    for (const due_count *due = builder->due; due < end; due++) {
        pm_counts_prefetch(counts_of(builder, due->stack), due->stack & ~IN_TAIL);
    }
    for (const due_count *due = builder->due; due < end; due++) {
        if (due->stack & IN_TAIL) {
            pm_counts_add(&builder->tail_counts, due->stack & ~IN_TAIL, due->thread, due->time,
                          due->samples, due->weight);
        } else {
            pm_profile_add_samples(builder->profile, due->stack, due->thread, due->time,
                                   due->samples, due->weight);
        }
    }
    builder->dues = 0;
}

void pm_builder_count(pm_builder *builder, uint32_t stack, uint32_t thread, uint64_t time,
                      uint64_t samples, uint64_t weight) {
    builder->due[builder->dues++] = (due_count){stack, thread, time, samples, weight};
    if (builder->dues == COUNT_BATCH) {
        count_due(builder);
    }
}

void pm_builder_drop_counts(pm_builder *builder) {
    builder->dues = 0;
    g_array_set_size(builder->tail_counts.counts, 0);
    g_array_set_size(builder->profile->counts, 0);
}

static uint32_t place_tail_node(pm_builder *builder, pm_callers *callers, pm_node node) {
    if (node.parent == PM_ROOT) {
        return node.frame;
    }
    pm_node outer = pm_tree_node(&builder->tails, node.parent);
    uint32_t parent = builder->placed[node.parent];
    if (outer.parent == PM_ROOT || pm_step_is_gap(node.frame)) {
        return parent;
    }
    if (pm_step_is_gap(outer.frame)) {
        pm_step_id site = pm_tree_node(&builder->tails, outer.parent).frame;
        parent = pm_callers_fill(callers, parent, site, outer.frame, node.frame);
    }
    return add_frames(builder, parent, node.frame);
}

void pm_builder_finish(pm_builder *builder) {
    count_due(builder);
    const pm_tree *tails = &builder->tails;
    g_autoptr(pm_callers) callers =
        pm_callers_new(builder->profile, &builder->meanings, &builder->calls);
    builder->placed = g_new(uint32_t, tails->nodes->len);
    for (guint i = 1; i < tails->nodes->len; i++) {
        builder->placed[i] = place_tail_node(builder, callers, pm_tree_node(tails, i));
    }
    const pm_counts *counts = &builder->tail_counts;
    for (guint i = 0; i < counts->counts->len; i++) {
        const pm_count *count = &g_array_index(counts->counts, pm_count, i);
        pm_profile_add_samples(builder->profile, builder->placed[count->node], count->thread,
                               count->slice * counts->slice_width, count->samples, count->weight);
    }
}

uint32_t pm_builder_node(const pm_builder *builder, uint32_t stack) {
    return stack & IN_TAIL ? builder->placed[stack & ~IN_TAIL] : stack;
}
