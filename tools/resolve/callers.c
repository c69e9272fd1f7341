#include "resolve/callers.h"

// What a call site calls, when that is not one function.
#define NONE_SEEN UINT32_MAX
#define SEVERAL (UINT32_MAX - 1)
// In place of a callee: any.
#define ANY_CALLEE 0U

// The inlined frames through which a site's one function was seen to make calls.
typedef struct {
    uint32_t location; // one of the calls
    uint32_t common;   // how many of its frames all of them share
    bool forks;        // some have more frames than that
    bool lines_differ;
} route;

struct pm_callers {
    pm_profile *profile;
    const pm_stacks *stacks;
    pm_names *names;
    uint32_t *called;     // by location: 0 unless a gap follows it; else a location that it calls
    pm_table direct;      // (site, function) that were seen together
    pm_table route_index; // (site, callee's function) to 1 + an index of `routes`
    GArray *routes;
    uint32_t unknown_caller;
};

static uint32_t name_of(const pm_callers *callers, uint32_t frame) {
    return g_array_index(callers->profile->frames, pm_frame, frame).name;
}

// The same function is the same name, at any tier and address.
static uint32_t function_of(pm_callers *callers, uint32_t location) {
    return name_of(callers, pm_names_of(callers->names, location).frames[0]);
}

static void see_call(pm_callers *callers, uint32_t site, uint32_t location) {
    uint32_t function = function_of(callers, location);
    *pm_table_at(&callers->direct, pm_table_pair(site, function)) = 1;
    uint32_t *called = &callers->called[site];
    if (*called == NONE_SEEN) {
        *called = location;
    } else if (*called != SEVERAL && function_of(callers, *called) != function) {
        *called = SEVERAL;
    }
}

static void see_route(pm_callers *callers, uint32_t site, uint32_t callee, uint32_t location) {
    pm_frames seen = pm_names_of(callers->names, location);
    uint32_t *index = pm_table_at(&callers->route_index, pm_table_pair(site, callee));
    if (*index == 0) {
        route first = {.location = location, .common = seen.count};
        g_array_append_val(callers->routes, first);
        *index = callers->routes->len;
        return;
    }
    route *known = &g_array_index(callers->routes, route, *index - 1);
    pm_frames before = pm_names_of(callers->names, known->location);
    uint32_t common = 0;
    for (; common < MIN(known->common, seen.count) &&
           name_of(callers, before.frames[common]) == name_of(callers, seen.frames[common]);
         common++) {
        known->lines_differ |= before.frames[common] != seen.frames[common];
    }
    known->forks |= common < before.count || common < seen.count;
    known->common = common;
}

static bool has_one_callee(const pm_callers *callers, uint32_t site) {
    return callers->called[site] != 0 && callers->called[site] < SEVERAL;
}

static void learn(pm_callers *callers, const uint8_t *used) {
    const pm_tree *tree = &callers->stacks->tree;
    bool any = false;
    for (guint i = 1; i < tree->nodes->len; i++) {
        pm_node node = pm_tree_node(tree, i);
        if (pm_location_is_gap(node.frame) && used[i]) {
            callers->called[pm_tree_node(tree, node.parent).frame] = NONE_SEEN;
            any = true;
        }
    }
    // The nodes that lie directly below such a site.
    g_autofree bool *below_site = g_new0(bool, tree->nodes->len);
    for (guint i = 1; any && i < tree->nodes->len; i++) {
        pm_node node = pm_tree_node(tree, i);
        uint32_t site = pm_tree_node(tree, node.parent).frame;
        below_site[i] = used[i] && callers->called[site] != 0 && !pm_location_is_gap(node.frame);
        if (below_site[i]) {
            see_call(callers, site, node.frame);
        }
    }
    for (guint i = 1; any && i < tree->nodes->len; i++) {
        pm_node node = pm_tree_node(tree, i);
        if (!below_site[node.parent] || !used[i] ||
            pm_location_at(&callers->stacks->locations, node.frame)->kind == PM_AT_KERNEL) {
            continue;
        }
        pm_node call = pm_tree_node(tree, node.parent);
        uint32_t site = pm_tree_node(tree, call.parent).frame;
        if (has_one_callee(callers, site)) {
            see_route(callers, site, ANY_CALLEE, call.frame);
            if (!pm_location_is_gap(node.frame)) {
                see_route(callers, site, function_of(callers, node.frame), call.frame);
            }
        }
    }
}

pm_callers *pm_callers_new(pm_profile *profile, const pm_stacks *stacks, pm_names *names,
                           const uint8_t *used) {
    pm_frame_spec unknown = {.name = PM_NAME_UNKNOWN_CALLER, .kind = PM_FRAME_MARK};
    pm_callers *callers = g_new(pm_callers, 1);
    *callers = (pm_callers){.profile = profile,
                            .stacks = stacks,
                            .names = names,
                            .called = g_new0(uint32_t, stacks->locations.all->len),
                            .routes = g_array_new(FALSE, FALSE, sizeof(route)),
                            .unknown_caller = pm_profile_add_frame(profile, &unknown)};
    learn(callers, used);
    return callers;
}

void pm_callers_free(pm_callers *callers) {
    if (callers != NULL) {
        g_free(callers->called);
        pm_table_clear(&callers->direct);
        pm_table_clear(&callers->route_index);
        g_array_unref(callers->routes);
        g_free(callers);
    }
}

static const route *find_route(const pm_callers *callers, uint32_t site, uint32_t callee) {
    uint32_t index = pm_table_get(&callers->route_index, pm_table_pair(site, callee));
    return index != 0 ? &g_array_index(callers->routes, route, index - 1) : NULL;
}

static uint32_t add_route(pm_callers *callers, uint32_t parent, const route *through) {
    pm_frames named = pm_names_of(callers->names, through->location);
    for (uint32_t i = 0; i < through->common; i++) {
        uint32_t frame = named.frames[i];
        if (through->lines_differ &&
            g_array_index(callers->profile->frames, pm_frame, frame).line != 0) {
            pm_frame_spec spec = pm_profile_spec(callers->profile, frame);
            spec.line = 0;
            frame = pm_profile_add_frame(callers->profile, &spec);
        }
        parent = pm_profile_add_node(callers->profile, parent, frame);
    }
    return through->forks ? pm_profile_add_node(callers->profile, parent, callers->unknown_caller)
                          : parent;
}

uint32_t pm_callers_fill(pm_callers *callers, uint32_t parent, uint32_t node) {
    const pm_tree *tree = &callers->stacks->tree;
    pm_node callee = pm_tree_node(tree, node);
    pm_node gap = pm_tree_node(tree, callee.parent);
    uint32_t site = pm_tree_node(tree, gap.parent).frame;
    uint32_t function = function_of(callers, callee.frame);
    const route *through = find_route(callers, site, function);

    if (gap.frame == PM_LOCATION_MAYBE_SKIPPED) {
        bool direct = pm_table_get(&callers->direct, pm_table_pair(site, function)) != 0;
        if (direct && through == NULL) {
            return parent;
        }
        if (direct || through == NULL) {
            return pm_profile_add_node(callers->profile, parent, callers->unknown_caller);
        }
    }
    if (!has_one_callee(callers, site)) {
        return pm_profile_add_node(callers->profile, parent, callers->unknown_caller);
    }
    // A dispatch stub is never seen below its caller, because it has no frame at all. It is called
    // from one of the function's calls. Any other callee may have come by a call that no sample
    // shows.
    const pm_location *location = pm_location_at(&callers->stacks->locations, callee.frame);
    if (through == NULL && location->kind == PM_AT_CODE && location->code->kind == PM_CODE_STUB) {
        through = find_route(callers, site, ANY_CALLEE);
    }
    route function_alone = {callers->called[site], 1, .forks = true, .lines_differ = true};
    return add_route(callers, parent, through != NULL ? through : &function_alone);
}
