// A profile's nodes point only to their parents, and there are millions. But a new stack adds its
// nodes in a row, so most nodes have one child, which is the next node. Only the exceptions are
// linked here, and the walk reads the rest in sequence, with no cache miss.
#include "profile/walk.h"

#include <stdlib.h>

#define IS_COUNT (1U << 31)

// A child that does not directly follow its parent, or a count.
typedef struct {
    uint32_t id; // a node, or IS_COUNT and a count
    union {
        struct {
            uint32_t frame;
            uint32_t first_link; // the child's own, so that it can be fetched early
        };
        uint64_t weight;
    } __attribute__((packed));
} tree_link;

typedef struct {
    const pm_profile *profile;
    const pm_node *nodes;
    uint32_t node_count;
    uint32_t *first_link; // by node, and one more
    tree_link *links;     // in the order of their nodes
    uint64_t *totals;     // by node, with PM_STACKS_WEIGH_KINDS
    pm_step *of_frame;    // label and kind in one look-up
} tree;

// A node that is still to be visited.
typedef struct {
    pm_step step;
    uint32_t node, depth, side;
} member;

struct pm_tree_walk {
    unsigned style;
    tree trees[PM_SIDES];
    member *pending; // a stack: the members of the next path are on top
    size_t pending_count, pending_room;
    pm_step *path;
    uint32_t depth;
    uint32_t shared; // how much of the path is unchanged since the last visit
    uint64_t weights[PM_SIDES];
    bool has_counts;
    GArray *counts; // pm_count_id
};

static inline bool is_of_event(const pm_count *count, uint32_t event) {
    return count->event == event || event == PM_ALL_EVENTS;
}

static uint64_t *sum_subtrees(const pm_profile *profile, uint32_t event) {
    uint64_t *totals = g_new0(uint64_t, profile->nodes->len);
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        totals[count->node] += is_of_event(count, event) ? count->weight : 0;
    }
    for (guint node = profile->nodes->len - 1; node > PM_ROOT; node--) {
        totals[g_array_index(profile->nodes, pm_node, node).parent] += totals[node];
    }
    return totals;
}

// A counting sort: each node's place starts at the end of its links, and moves down as they come.
static void link_tree(tree *self, const pm_profile *profile, uint32_t event) {
    const pm_node *nodes = self->nodes = &g_array_index(profile->nodes, pm_node, 0);
    const pm_count *counts = (const pm_count *)(void *)profile->counts->data;
    uint32_t node_count = self->node_count = profile->nodes->len;
    uint32_t *place = self->first_link = pm_memory_new_table(node_count + 1, sizeof(uint32_t));
    self->profile = profile;
    for (uint32_t id = 1; id < node_count; id++) {
        place[nodes[id].parent] += nodes[id].parent != id - 1;
    }
    for (uint32_t id = 0; id < profile->counts->len; id++) {
        place[counts[id].node] += is_of_event(&counts[id], event);
    }
    uint32_t sum = 0;
    for (uint32_t id = 0; id <= node_count; id++) {
        place[id] = sum += place[id];
    }
    tree_link *links = self->links = g_new(tree_link, sum + 1);
    for (uint32_t id = 0; id < profile->counts->len; id++) {
        if (is_of_event(&counts[id], event)) {
            links[--place[counts[id].node]] =
                (tree_link){IS_COUNT | id, .weight = counts[id].weight};
        }
    }
    // Children have the greater ids, so going backwards a node's own links are all in by its turn.
    for (uint32_t id = node_count - 1; id > PM_ROOT; id--) {
        if (nodes[id].parent != id - 1) {
            links[--place[nodes[id].parent]] =
                (tree_link){id, .frame = nodes[id].frame, .first_link = place[id]};
        }
    }
}

pm_tree_walk *pm_tree_walk_new(const pm_profile *const profiles[PM_SIDES],
                               const uint32_t events[PM_SIDES], unsigned style) {
    pm_tree_walk *walk = g_new0(pm_tree_walk, 1);
    walk->style = style;
    walk->counts = g_array_new(false, false, sizeof(pm_count_id));
    uint32_t deepest = 0;
    for (int side = 0; side < PM_SIDES && profiles[side]; side++) {
        link_tree(&walk->trees[side], profiles[side], events[side]);
        if (style & PM_STACKS_WEIGH_KINDS) {
            walk->trees[side].totals = sum_subtrees(profiles[side], events[side]);
        }
        deepest = MAX(deepest, profiles[side]->nodes->len);
    }
    walk->path = g_new(pm_step, deepest);
    return walk;
}

void pm_tree_walk_free(pm_tree_walk *walk) {
    if (!walk) {
        return;
    }
    for (int side = 0; side < PM_SIDES; side++) {
        g_free(walk->trees[side].first_link);
        g_free(walk->trees[side].links);
        g_free(walk->trees[side].totals);
        g_free(walk->trees[side].of_frame);
    }
    g_array_unref(walk->counts);
    g_free(walk->pending);
    g_free(walk->path);
    g_free(walk);
}

static inline bool is_followed_by_child(const tree *self, uint32_t node) {
    return node + 1 < self->node_count && self->nodes[node + 1].parent == node;
}

static inline void push(pm_tree_walk *walk, member child) {
    if (walk->pending_count == walk->pending_room) {
        walk->pending_room = 2 * walk->pending_room + 64;
        walk->pending = g_renew(member, walk->pending, walk->pending_room);
    }
    walk->pending[walk->pending_count++] = child;
}

static void take_count(pm_tree_walk *walk, uint32_t side, const tree_link *link) {
    walk->has_counts = true;
    walk->weights[side] += link->weight;
    if (walk->style & PM_STACKS_PARTS) {
        pm_count_id count = {link->id & ~IS_COUNT, side};
        g_array_append_val(walk->counts, count);
    }
}

// Takes the node's counts and pushes its children.
static void open_node(pm_tree_walk *walk, uint32_t side, uint32_t node) {
    const tree *self = &walk->trees[side];
    uint32_t depth = walk->depth + 1;
    if (is_followed_by_child(self, node)) {
        push(walk, (member){self->of_frame[self->nodes[node + 1].frame], node + 1, depth, side});
    }
    for (uint32_t at = self->first_link[node]; at < self->first_link[node + 1]; at++) {
        const tree_link *link = &self->links[at];
        if (link->id & IS_COUNT) {
            take_count(walk, side, link);
        } else {
            __builtin_prefetch(&self->nodes[link->id + 1]);
            __builtin_prefetch(&self->first_link[link->id]);
            __builtin_prefetch(&self->links[link->first_link]);
            push(walk, (member){self->of_frame[link->frame], link->id, depth, side});
        }
    }
}

static int compare_members(const void *left, const void *right) {
    return (int)((const member *)right)->step.label - (int)((const member *)left)->step.label;
}

// Puts the lowest label last. Nearly every list is two or three long.
static void sort_members(member *members, size_t count) {
    if (count > 32) {
        qsort(members, count, sizeof *members, compare_members);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        member moved = members[i];
        size_t place = i;
        for (; place > 0 && members[place - 1].step.label < moved.step.label; place--) {
            members[place] = members[place - 1];
        }
        members[place] = moved;
    }
}

static pm_step merged_step(const pm_tree_walk *walk, const member *members, size_t count) {
    pm_step step = members[0].step;
    if (!(walk->style & PM_STACKS_WEIGH_KINDS)) {
        for (size_t i = 1; i < count; i++) {
            step.kind = MIN(step.kind, members[i].step.kind);
        }
        return step;
    }
    uint64_t weights[PM_FRAME_KINDS] = {0};
    for (size_t i = 0; i < count; i++) {
        weights[members[i].step.kind] += walk->trees[members[i].side].totals[members[i].node];
    }
    step.kind = 0;
    for (unsigned kind = 1; kind < G_N_ELEMENTS(weights); kind++) {
        step.kind = weights[kind] > weights[step.kind] ? kind : step.kind;
    }
    return step;
}

// Extends the path for as long as the node has nothing but one child.
static void follow_chain(pm_tree_walk *walk, member *last) {
    const tree *self = &walk->trees[last->side];
    pm_step *path = walk->path;
    uint32_t depth = walk->depth;
    uint32_t node = last->node;
    uint32_t links = self->first_link[node];
    while (self->first_link[node + 1] == links && is_followed_by_child(self, node)) {
        path[depth++] = self->of_frame[self->nodes[++node].frame];
    }
    walk->depth = depth;
    last->node = node;
}

// Moves the path to the members on top, and returns where they start.
static size_t enter_next(pm_tree_walk *walk) {
    size_t first = walk->pending_count - 1;
    member *top = &walk->pending[first];
    while (first > 0 && walk->pending[first - 1].depth == top->depth &&
           walk->pending[first - 1].step.label == top->step.label) {
        first--;
    }
    size_t count = walk->pending_count - first;
    walk->depth = top->depth;
    walk->shared = MIN(walk->shared, top->depth - 1);
    if (count == 1) {
        walk->path[top->depth - 1] = top->step;
        follow_chain(walk, top);
    } else {
        walk->path[top->depth - 1] = merged_step(walk, &walk->pending[first], count);
    }
    return first;
}

// Replaces the members from `first` on with their children.
static void open_members(pm_tree_walk *walk, size_t first) {
    size_t end = walk->pending_count;
    for (size_t i = first; i < end; i++) {
        open_node(walk, walk->pending[i].side, walk->pending[i].node);
    }
    size_t children = walk->pending_count - end;
    for (size_t i = 0; i < children; i++) {
        walk->pending[first + i] = walk->pending[end + i];
    }
    walk->pending_count = first + children;
    sort_members(walk->pending + first, children);
}

static bool visit_path(pm_tree_walk *walk, pm_visitor visit, void *data) {
    pm_stack stack = {.shared = walk->shared,
                      .added = walk->depth - walk->shared,
                      .steps = walk->path + walk->shared,
                      .weights = {walk->weights[0], walk->weights[1]}};
    bool go_on = visit(&stack, walk->counts, data);
    walk->shared = walk->depth;
    walk->has_counts = false;
    walk->weights[0] = walk->weights[1] = 0;
    if (walk->counts->len > 0) {
        g_array_set_size(walk->counts, 0);
    }
    return go_on;
}

static pm_step *frame_steps(const pm_profile *profile, const uint32_t *labels) {
    pm_step *steps = g_new(pm_step, profile->frames->len);
    for (guint id = 0; id < profile->frames->len; id++) {
        steps[id] = (pm_step){labels[id], g_array_index(profile->frames, pm_frame, id).kind};
    }
    return steps;
}

void pm_tree_walk_run(pm_tree_walk *walk, const pm_labels *labels, pm_visitor visit, void *data) {
    for (uint32_t side = 0; side < PM_SIDES && walk->trees[side].profile; side++) {
        tree *self = &walk->trees[side];
        self->of_frame = frame_steps(self->profile, labels->of_frame[side]);
        push(walk, (member){.node = PM_ROOT, .side = side});
    }
    open_members(walk, 0);
    while ((!walk->has_counts || visit_path(walk, visit, data)) && walk->pending_count > 0) {
        open_members(walk, enter_next(walk));
    }
}
