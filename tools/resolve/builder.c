#include "resolve/builder.h"

#include "resolve/callers.h"

// Marks a stack that is a node of the side tree. That tree's first level is labelled with nodes of
// the profile, its second with the step that led there, and the rest with the tail's steps.
#define IN_TAIL (1U << 31)

// Nearly all the time goes into cache misses, and each node's depends on the one before. So samples
// are placed in groups, in several passes, each of which prefetches for the next by hashes of the
// paths that need no tree.
enum { GROUP_SAMPLES = 64, GROUP_STEPS = 512 };

typedef struct {
    uint64_t hash;
    pm_step_id step;
    bool in_tail;
} hashed_step;

// By depth. Entry 0 is before the first step.
typedef struct {
    hashed_step *hashed;
    uint32_t *stacks;
    uint32_t room;
} previous_path;

typedef enum {
    TO_FRAME, // in the profile
    TO_TAIL,  // from a node of the profile to its own in the side tree
    IN_SIDE_TREE,
} edge_kind;

// The way from one node to a child.
typedef struct {
    uint32_t label, hash;
    uint32_t depth; // of the step that it belongs to
    edge_kind kind;
} edge;

typedef struct {
    pm_counted_path sample;
    uint32_t edges_end;
    uint32_t stack;
} queued_sample;

struct pm_builder {
    pm_profile *profile;
    pm_location_table locations;
    pm_table threads; // by their owners' locations
    pm_calls calls;
    pm_tree tails;
    pm_counts tail_counts;

    unsigned queued;
    queued_sample group[GROUP_SAMPLES];
    pm_step_id *steps; // those that the group's samples add
    uint32_t step_count, step_room;
    edge *edges;
    uint32_t edge_count, edge_room;
    previous_path slots[PM_SLOTS];
};

pm_builder *pm_builder_new(pm_profile *profile) {
    pm_builder *builder = g_new0(pm_builder, 1);
    builder->profile = profile;
    pm_location_table_init(&builder->locations);
    pm_tree_init(&builder->tails);
    builder->steps = g_new(pm_step_id, builder->step_room = GROUP_STEPS);
    builder->edges = g_new(edge, builder->edge_room = GROUP_STEPS);
    pm_counts_init(&builder->tail_counts, (profile->detail & PM_DETAIL_TIME) != 0);
    return builder;
}

void pm_builder_free(pm_builder *builder) {
    if (builder == NULL) {
        return;
    }
    for (size_t i = 0; i < PM_SLOTS; i++) {
        g_free(builder->slots[i].hashed);
        g_free(builder->slots[i].stacks);
    }
    g_free(builder->steps);
    g_free(builder->edges);
    pm_location_table_clear(&builder->locations);
    pm_table_clear(&builder->threads);
    pm_table_clear(&builder->calls.seen);
    pm_tree_clear(&builder->tails);
    pm_counts_clear(&builder->tail_counts);
    g_free(builder);
}

static inline pm_tree *tree_of(pm_builder *builder, edge_kind kind) {
    return kind == TO_FRAME ? &builder->profile->tree : &builder->tails;
}

static inline uint64_t add_edge(pm_builder *builder, edge_kind kind, uint64_t hash, uint32_t label,
                                uint32_t depth) {
    hash = pm_tree_hash(hash, label);
    builder->edges[builder->edge_count++] = (edge){label, (uint32_t)(hash >> 32), depth, kind};
    pm_tree_prefetch_branch(tree_of(builder, kind), (uint32_t)(hash >> 32));
    return hash;
}

static inline hashed_step add_edges(pm_builder *builder, hashed_step outer, pm_step_id step,
                                    const pm_location *location, uint32_t depth) {
    enum { MOST_IN_SIDE_TREE = 3 };
    uint32_t needed = builder->edge_count + location->count + MOST_IN_SIDE_TREE;
    if (G_UNLIKELY(needed > builder->edge_room)) {
        builder->edge_room = 2 * needed;
        builder->edges = g_renew(edge, builder->edges, builder->edge_room);
    }
    uint64_t hash = outer.hash;
    if (location->count > 0 && !outer.in_tail) {
        const uint32_t *frames = pm_location_frames(&builder->locations, location);
        for (uint32_t i = 0; i < location->count; i++) {
            hash = add_edge(builder, TO_FRAME, hash, frames[i], depth);
        }
        return (hashed_step){hash, step, false};
    }
    if (!outer.in_tail) {
        hash = add_edge(builder, TO_TAIL, hash, 0, depth);
        // Only a gap depends on its call site.
        hash = add_edge(builder, IN_SIDE_TREE, hash, pm_step_is_gap(step) ? outer.step : 0, depth);
    }
    return (hashed_step){add_edge(builder, IN_SIDE_TREE, hash, step, depth), step, true};
}

static void make_room(previous_path *own, uint32_t depth) {
    own->room = 2 * depth + 1;
    own->hashed = g_renew(hashed_step, own->hashed, own->room);
    own->stacks = g_renew(uint32_t, own->stacks, own->room);
    own->hashed[0] = (hashed_step){0};
    own->stacks[0] = PM_ROOT;
}

static void find_edges(pm_builder *builder, const pm_path *path, const pm_step_id *steps) {
    previous_path *own = &builder->slots[path->slot];
    if (G_UNLIKELY(path->kept + path->added >= own->room)) {
        make_room(own, path->kept + path->added);
    }
    hashed_step at = own->hashed[path->kept];
    for (uint32_t i = 0; i < path->added; i++) {
        const pm_location *location =
            pm_location_at(&builder->locations, pm_step_location(steps[i]));
        bool is_call = location->count > 0 && pm_step_sort(steps[i]) != PM_STEP_LABEL;
        if (path->chained && (is_call || pm_step_is_gap(steps[i]))) {
            pm_calls_see(&builder->calls, &builder->locations, at.step, steps[i],
                         location->function);
        }
        uint32_t depth = path->kept + i + 1;
        at = own->hashed[depth] = add_edges(builder, at, steps[i], location, depth);
    }
}

// Returns the path's stack: a node of the profile, or one of the side tree.
static uint32_t follow_edges(pm_builder *builder, const pm_path *path, const edge *first,
                             const edge *end) {
    uint32_t *stacks = builder->slots[path->slot].stacks;
    uint32_t stack = stacks[path->kept];
    for (const edge *next = first; next < end; next++) {
        if (next->kind == TO_FRAME) {
            stack = pm_tree_child_by_hash(&builder->profile->tree, stack, next->label, next->hash);
        } else {
            bool enters = next->kind == TO_TAIL;
            stack = IN_TAIL |
                    pm_tree_child_by_hash(&builder->tails, enters ? PM_ROOT : stack & ~IN_TAIL,
                                          enters ? stack : next->label, next->hash);
        }
        stacks[next->depth] = stack;
    }
    return stack;
}

static pm_counts *counts_of(pm_builder *builder, uint32_t stack) {
    return stack & IN_TAIL ? &builder->tail_counts : &builder->profile->counter;
}

static void count(pm_builder *builder, const queued_sample *queued) {
    const pm_counted_path *sample = &queued->sample;
    pm_count added = {.node = queued->stack & ~IN_TAIL,
                      .thread = pm_table_get(&builder->threads, pm_step_location(sample->owner)),
                      .event = sample->event,
                      .state = sample->state,
                      .samples = sample->samples,
                      .weight = sample->weight};
    if (queued->stack & IN_TAIL) {
        pm_counts_add(&builder->tail_counts, added, sample->time);
    } else {
        pm_profile_add_count(builder->profile, added, sample->time);
    }
}

static void place_group(pm_builder *builder) {
    queued_sample *end = builder->group + builder->queued;
    const pm_step_id *steps = builder->steps;
    for (queued_sample *queued = builder->group; queued < end; queued++) {
        find_edges(builder, &queued->sample.path, steps);
        steps += queued->sample.path.added;
        queued->edges_end = builder->edge_count;
    }
    for (uint32_t i = 0; i < builder->edge_count; i++) {
        pm_tree_prefetch_node(tree_of(builder, builder->edges[i].kind), builder->edges[i].hash);
    }
    const edge *first = builder->edges;
    for (queued_sample *queued = builder->group; queued < end; queued++) {
        const edge *last = builder->edges + queued->edges_end;
        queued->stack = follow_edges(builder, &queued->sample.path, first, last);
        pm_counts_prefetch_index(counts_of(builder, queued->stack), queued->stack & ~IN_TAIL);
        first = last;
    }
    for (const queued_sample *queued = builder->group; queued < end; queued++) {
        pm_counts_prefetch(counts_of(builder, queued->stack), queued->stack & ~IN_TAIL);
    }
    for (const queued_sample *queued = builder->group; queued < end; queued++) {
        count(builder, queued);
    }
    builder->queued = builder->step_count = builder->edge_count = 0;
}

void pm_builder_define(pm_builder *builder, const pm_definition *definition,
                       const uint32_t *frames) {
    if (definition->location < builder->locations.all->len) {
        place_group(builder); // while the location still has no frames
    }
    if (definition->thread != 0) {
        *pm_table_at(&builder->threads, definition->location) = definition->thread;
    }
    pm_location_table_define(&builder->locations, definition, frames);
}

void pm_builder_add(pm_builder *builder, const pm_counted_path *sample, const pm_step_id *steps) {
    if (G_UNLIKELY(builder->step_count + sample->path.added > builder->step_room)) {
        builder->step_room = 2 * (builder->step_count + sample->path.added);
        builder->steps = g_renew(pm_step_id, builder->steps, builder->step_room);
    }
    for (uint32_t i = 0; i < sample->path.added; i++) {
        __builtin_prefetch(pm_location_at(&builder->locations, pm_step_location(steps[i])));
        builder->steps[builder->step_count++] = steps[i];
    }
    builder->group[builder->queued++].sample = *sample;
    if (builder->queued == GROUP_SAMPLES || builder->step_count >= GROUP_STEPS) {
        place_group(builder);
    }
}

static uint32_t append_frames(pm_builder *builder, uint32_t node, pm_step_id step) {
    const pm_location *location = pm_location_at(&builder->locations, pm_step_location(step));
    const uint32_t *frames = pm_location_frames(&builder->locations, location);
    for (uint32_t i = 0; i < location->count; i++) {
        node = pm_tree_append(&builder->profile->tree, node, frames[i]);
    }
    return node;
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
    tail.node = append_frames(builder, tail.node, node.frame);
    return tail;
}

void pm_builder_finish(pm_builder *builder) {
    place_group(builder);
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
        pm_count moved = g_array_index(counts->counts, pm_count, i);
        placed_tail tail = placed[moved.node];
        moved.node = tail.node;
        moved.restored = tail.restored;
        pm_profile_add_count(builder->profile, moved, moved.slice * counts->slice_width);
    }
}
