#include "resolve/expand.h"

#include "resolve/callers.h"

// With PM_DETAIL_LEAF_LINES, only a stack's innermost Java frame has its line. So a node has up to
// two forms in the profile: on the way to more Java frames, and with none left to come.
typedef enum { PASSING, ENDING, FORMS } form;

typedef struct {
    const pm_stacks *stacks;
    pm_names *names;
    pm_callers *callers;
    const pm_profile *carried;
    pm_profile *profile;
    bool leaf_lines;
    uint8_t *used;           // by node: a bit for each form
    uint32_t *placed[FORMS]; // by node: the profile's node
} expansion;

static const pm_location *location_of(const expansion *e, uint32_t node) {
    return pm_location_at(&e->stacks->locations, pm_tree_node(&e->stacks->tree, node).frame);
}

// A gap below a Java frame hides another Java frame.
static bool is_java(const expansion *e, uint32_t node) {
    const pm_location *location = location_of(e, node);
    if (location->kind == PM_AT_GAP) {
        location = location_of(e, pm_tree_node(&e->stacks->tree, node).parent);
    }
    return location->kind == PM_AT_INTERPRETED ||
           (location->kind == PM_AT_CODE && location->code->kind != PM_CODE_STUB);
}

static void mark_used(expansion *e, form last) {
    const GArray *counts = e->stacks->counts.counts;
    for (guint i = 0; i < counts->len; i++) {
        e->used[g_array_index(counts, pm_count, i).node] = (uint8_t)(1U << last);
    }
    for (guint i = e->stacks->tree.nodes->len - 1; i > 0; i--) {
        uint8_t used = e->used[i];
        if (e->leaf_lines && used != 0 && is_java(e, i)) {
            used = 1U << PASSING;
        }
        e->used[pm_tree_node(&e->stacks->tree, i).parent] |= used;
    }
}

static uint32_t place_root(const expansion *e, const pm_location *location) {
    return location->kind == PM_AT_OWNER
               ? pm_profile_add_root(e->profile, location->value)
               : pm_profile_copy_stack(e->profile, e->carried, location->value);
}

static uint32_t place(const expansion *e, uint32_t index, form wanted) {
    pm_node node = pm_tree_node(&e->stacks->tree, index);
    if (node.parent == PM_ROOT) {
        return place_root(e, location_of(e, index));
    }
    form outer = wanted == ENDING && !is_java(e, index) ? ENDING : PASSING;
    uint32_t parent = e->placed[outer][node.parent];
    if (pm_location_is_gap(node.frame)) {
        return parent;
    }
    if (pm_location_is_gap(pm_tree_node(&e->stacks->tree, node.parent).frame)) {
        parent = pm_callers_fill(e->callers, parent, index);
    }
    pm_frames named = pm_names_of(e->names, node.frame);
    if (wanted == PASSING) {
        return pm_profile_add_path(e->profile, parent, named.frames, named.count);
    }
    parent = pm_profile_add_path(e->profile, parent, named.frames, named.count - 1);
    return pm_profile_add_node(e->profile, parent, named.leaf);
}

uint32_t *pm_stacks_expand(const pm_stacks *stacks, pm_names *names, const pm_profile *carried,
                           pm_profile *profile) {
    guint nodes = stacks->tree.nodes->len;
    unsigned lines = profile->detail & (PM_DETAIL_LINES | PM_DETAIL_LEAF_LINES);
    expansion e = {.stacks = stacks,
                   .names = names,
                   .carried = carried,
                   .profile = profile,
                   .leaf_lines = lines == PM_DETAIL_LEAF_LINES,
                   .used = g_new0(uint8_t, nodes)};
    form last = e.leaf_lines ? ENDING : PASSING;
    mark_used(&e, last);
    e.callers = pm_callers_new(profile, stacks, names, e.used);
    e.placed[PASSING] = g_new0(uint32_t, nodes);
    e.placed[ENDING] = e.leaf_lines ? g_new0(uint32_t, nodes) : NULL;
    for (guint i = 1; i < nodes; i++) {
        for (form f = PASSING; f <= last; f++) {
            if (e.used[i] & 1U << f) {
                e.placed[f][i] = place(&e, i, f);
            }
        }
    }

    const GArray *counts = stacks->counts.counts;
    uint64_t width = stacks->counts.slice_width;
    for (guint i = 0; i < counts->len; i++) {
        const pm_count *count = &g_array_index(counts, pm_count, i);
        pm_profile_add_samples(profile, e.placed[last][count->node], count->thread,
                               count->slice * width, count->samples, count->weight);
    }
    pm_callers_free(e.callers);
    g_free(e.used);
    g_free(e.placed[last == PASSING ? ENDING : PASSING]);
    return e.placed[last];
}
