#include "resolve/builder.h"

#include "resolve/callers.h"

// Marks a stack that is a node of the side tree. That tree's first level is labelled with nodes of
// the profile, its second with the step that led there, and the rest with the tail's steps.
#define IN_TAIL (1U << 31)

typedef struct {
    uint32_t stack;
    pm_step_id step;
} placed_step;

typedef struct {
    placed_step *steps;
    uint32_t room;
} previous_path;

// Counting is two cache misses that nothing waits for. Made in a row, many of them overlap.
enum { COUNT_BATCH = 256 };

typedef struct {
    pm_count count; // its node is a stack
    uint64_t time;
} due_count;

struct pm_builder {
    pm_profile *profile;
    pm_location_table locations;
    pm_calls calls;
    pm_tree tails;
    pm_counts tail_counts;
    unsigned dues;
    due_count due[COUNT_BATCH];
    previous_path slots[PM_SLOTS];
};

pm_builder *pm_builder_new(pm_profile *profile) {
    pm_builder *builder = g_new0(pm_builder, 1);
    builder->profile = profile;
    pm_location_table_init(&builder->locations);
    pm_tree_init(&builder->tails);
    pm_counts_init(&builder->tail_counts, (profile->detail & PM_DETAIL_TIME) != 0);
    return builder;
}

void pm_builder_free(pm_builder *builder) {
    if (builder == NULL) {
        return;
    }
    for (size_t i = 0; i < PM_SLOTS; i++) {
        g_free(builder->slots[i].steps);
    }
    pm_location_table_clear(&builder->locations);
    pm_table_clear(&builder->calls.seen);
    pm_tree_clear(&builder->tails);
    pm_counts_clear(&builder->tail_counts);
    g_free(builder);
}

void pm_builder_define(pm_builder *builder, const pm_definition *definition,
                       const uint32_t *frames) {
    pm_location_table_define(&builder->locations, definition, frames);
}

static inline uint32_t add_frames(pm_builder *builder, uint32_t node, pm_step_id step) {
    const pm_location *location = pm_location_at(&builder->locations, pm_step_location(step));
    const uint32_t *frames = pm_location_frames(&builder->locations, location);
    for (uint32_t i = 0; i < location->count; i++) {
        node = pm_profile_add_node(builder->profile, node, frames[i]);
    }
    return node;
}

static uint32_t add_to_tail(pm_builder *builder, placed_step outer, pm_step_id step) {
    pm_tree *tails = &builder->tails;
    uint32_t node = outer.stack & ~IN_TAIL;
    if (!(outer.stack & IN_TAIL)) {
        // Only a gap depends on its call site.
        node = pm_tree_child(tails, pm_tree_child(tails, PM_ROOT, node),
                             pm_step_is_gap(step) ? outer.step : 0);
    }
    return IN_TAIL | pm_tree_child(tails, node, step);
}

// Returns the path's stack: a node of the profile, or one of the side tree.
static uint32_t place(pm_builder *builder, const pm_path *path, const pm_step_id *steps) {
    previous_path *own = &builder->slots[path->slot];
    if (path->kept + path->added > own->room) {
        own->room = (path->kept + path->added) * 2;
        own->steps = g_renew(placed_step, own->steps, own->room);
    }
    pm_location_table *locations = &builder->locations;
    for (uint32_t i = 0; i < path->added; i++) {
        __builtin_prefetch(pm_location_at(locations, pm_step_location(steps[i])));
    }
    placed_step at = path->kept > 0 ? own->steps[path->kept - 1] : (placed_step){PM_ROOT, 0};
    for (uint32_t i = 0; i < path->added; i++) {
        const pm_location *location = pm_location_at(locations, pm_step_location(steps[i]));
        bool is_call = location->count > 0 && pm_step_sort(steps[i]) != PM_STEP_LABEL;
        if (path->chained && (is_call || pm_step_is_gap(steps[i]))) {
            pm_calls_see(&builder->calls, locations, pm_step_location(at.step), location->function);
        }
        at.stack = location->count == 0 || at.stack & IN_TAIL
                       ? add_to_tail(builder, at, steps[i])
                       : add_frames(builder, at.stack, steps[i]);
        at.step = steps[i];
        own->steps[path->kept + i] = at;
    }
    return at.stack;
}

static void count_due(pm_builder *builder) {
    due_count *end = builder->due + builder->dues;
    for (const due_count *due = builder->due; due < end; due++) {
        pm_counts_prefetch(due->count.node & IN_TAIL ? &builder->tail_counts
                                                     : &builder->profile->counter,
                           due->count.node & ~IN_TAIL);
    }
    for (due_count *due = builder->due; due < end; due++) {
        if (due->count.node & IN_TAIL) {
            due->count.node &= ~IN_TAIL;
            pm_counts_add_at(&builder->tail_counts, due->count, due->time);
        } else {
            pm_profile_add_count(builder->profile, due->count, due->time);
        }
    }
    builder->dues = 0;
}

void pm_builder_add(pm_builder *builder, const pm_counted_path *sample, const pm_step_id *steps) {
    pm_count count = {.node = place(builder, &sample->path, steps),
                      .thread = sample->thread,
                      .event = sample->event,
                      .state = sample->state,
                      .samples = sample->samples,
                      .weight = sample->weight};
    builder->due[builder->dues++] = (due_count){count, sample->time};
    if (builder->dues == COUNT_BATCH) {
        count_due(builder);
    }
}

// Where a node of the side tree went.
typedef struct {
    uint32_t node : 31;
    uint32_t restored : 1; // its stack has a caller that was put back
} placed_tail;

static placed_tail place_tail(pm_builder *builder, pm_callers *callers, const placed_tail *placed,
                              pm_node node) {
    if (node.parent == PM_ROOT) {
        return (placed_tail){.node = node.frame};
    }
    pm_node outer = pm_tree_node(&builder->tails, node.parent);
    placed_tail tail = placed[node.parent];
    if (outer.parent == PM_ROOT || pm_step_is_gap(node.frame)) {
        return tail;
    }
    if (pm_step_is_gap(outer.frame)) {
        pm_step_id site = pm_tree_node(&builder->tails, outer.parent).frame;
        bool restored = false;
        tail.node = pm_callers_fill(callers, tail.node, site, outer.frame, node.frame, &restored);
        tail.restored |= restored;
    }
    tail.node = add_frames(builder, tail.node, node.frame);
    return tail;
}

void pm_builder_finish(pm_builder *builder) {
    count_due(builder);
    const pm_tree *tails = &builder->tails;
    g_autoptr(pm_callers) callers =
        pm_callers_new(builder->profile, &builder->locations, &builder->calls);
    g_autofree placed_tail *placed = g_new0(placed_tail, tails->nodes->len);
    for (guint i = 1; i < tails->nodes->len; i++) {
        placed[i] = place_tail(builder, callers, placed, pm_tree_node(tails, i));
    }
    const pm_counts *counts = &builder->tail_counts;
    pm_counts_widen(&builder->profile->counter, counts->slice_width);
    for (guint i = 0; i < counts->counts->len; i++) {
        pm_count count = g_array_index(counts->counts, pm_count, i);
        placed_tail tail = placed[count.node];
        count.node = tail.node;
        count.restored = tail.restored;
        pm_profile_add_count(builder->profile, count, count.slice * counts->slice_width);
    }
}
