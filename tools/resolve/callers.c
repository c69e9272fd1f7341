#include "resolve/callers.h"

#define SEVERAL UINT32_MAX
// In place of a callee: any.
#define ANY_CALLEE 0U

// The inlined frames through which a function was seen to make calls.
typedef struct {
    uint32_t location;   // one of the calls
    uint32_t common;     // how many of its frames all of them share
    bool forks;          // some have more frames than that
    bool detail_differs; // in lines, tiers or kinds
} route;

struct pm_callers {
    pm_profile *profile;
    const pm_location_table *locations;
    const pm_calls *calls;
    uint32_t *called;  // by location: the one function that it calls, 0 or SEVERAL
    uint32_t *calling; // by function: the one function that calls it, 0 or SEVERAL
    uint32_t *example; // by function: a location in it, in code with inlined frames if there is any
    pm_table route_index; // (function, callee) to 1 + an index of `routes`
    GArray *routes;
    uint32_t unknown_caller;
};

static const pm_frame *frame_at(const pm_callers *callers, uint32_t frame) {
    return &g_array_index(callers->profile->frames, pm_frame, frame);
}

static const uint32_t *frames_of(const pm_callers *callers, uint32_t location) {
    return pm_location_frames(callers->locations, pm_location_at(callers->locations, location));
}

static void see_route(pm_callers *callers, uint32_t location, uint32_t callee) {
    const pm_location *seen = pm_location_at(callers->locations, location);
    uint32_t *index = pm_table_at(&callers->route_index, pm_table_pair(seen->function, callee));
    if (*index == 0) {
        route first = {.location = location, .common = seen->count};
        g_array_append_val(callers->routes, first);
        *index = callers->routes->len;
        return;
    }
    route *known = &g_array_index(callers->routes, route, *index - 1);
    const uint32_t *before = frames_of(callers, known->location);
    const uint32_t *now = frames_of(callers, location);
    uint32_t common = 0;
    for (; common < MIN(known->common, seen->count) &&
           frame_at(callers, before[common])->name == frame_at(callers, now[common])->name;
         common++) {
        known->detail_differs |= before[common] != now[common];
    }
    known->forks |= common < known->common || common < seen->count;
    known->common = common;
}

static void see_function(uint32_t *sole, uint32_t function) {
    *sole = *sole == 0 || *sole == function ? function : SEVERAL;
}

typedef struct {
    uint32_t site, callee; // callee 0 is a gap
    bool into_jvm;
} call;

static GArray *list_calls(const pm_table *seen) {
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(call));
    for (uint32_t i = 0; i < seen->capacity; i++) {
        uint64_t key = seen->slots[i].key;
        if (seen->slots[i].value != 0) {
            *(call *)pm_array_extend(calls, sizeof(call)) =
                (call){.site = (uint32_t)(key >> 32),
                       .callee = (uint32_t)key & ~PM_CALLS_INTO_JVM,
                       .into_jvm = (key & PM_CALLS_INTO_JVM) != 0};
        }
    }
    return calls;
}

static void learn_candidates(pm_callers *callers, const call *first, const call *end) {
    g_autofree bool *calls_other_code = g_new0(bool, callers->locations->all->len);
    for (const call *each = first; each < end; each++) {
        calls_other_code[each->site] |= each->callee != 0 && !each->into_jvm;
    }
    for (const call *each = first; each < end; each++) {
        if (each->callee != 0 && !(each->into_jvm && calls_other_code[each->site])) {
            see_function(&callers->called[each->site], each->callee);
        }
        if (each->callee != 0) {
            see_function(&callers->calling[each->callee],
                         pm_location_at(callers->locations, each->site)->function);
        }
    }
}

static void learn_routes(pm_callers *callers, const call *first, const call *end) {
    g_autofree bool *missing = g_new0(bool, callers->profile->strings->len);
    for (const call *each = first; each < end; each++) {
        uint32_t called = callers->called[each->site];
        if (each->callee == 0 && called != SEVERAL) {
            missing[called] = true;
        }
    }
    for (const call *each = first; each < end; each++) {
        if (missing[pm_location_at(callers->locations, each->site)->function]) {
            see_route(callers, each->site, ANY_CALLEE);
            see_route(callers, each->site, each->callee);
        }
    }
}

static void learn(pm_callers *callers) {
    g_autoptr(GArray) calls = list_calls(&callers->calls->seen);
    if (calls->len > 0) {
        const call *first = &g_array_index(calls, call, 0);
        learn_candidates(callers, first, first + calls->len);
        learn_routes(callers, first, first + calls->len);
    }
    for (guint location = callers->locations->all->len; location-- > 0;) {
        const pm_location *known = pm_location_at(callers->locations, location);
        uint32_t *example = &callers->example[known->function];
        *example = *example == 0 || known->inlines ? location : *example;
    }
}

pm_callers *pm_callers_new(pm_profile *profile, const pm_location_table *locations,
                           pm_calls *calls) {
    for (int i = 0; i < PM_CALLS_PENDING; i++) {
        pm_calls_push(calls, 0);
    }
    pm_frame_spec unknown = {.name = PM_NAME_UNKNOWN_CALLER, .kind = PM_FRAME_MARK};
    pm_callers *callers = g_new(pm_callers, 1);
    *callers = (pm_callers){.profile = profile,
                            .locations = locations,
                            .calls = calls,
                            .called = g_new0(uint32_t, locations->all->len),
                            .calling = g_new0(uint32_t, profile->strings->len),
                            .example = g_new0(uint32_t, profile->strings->len),
                            .routes = g_array_new(FALSE, FALSE, sizeof(route))};
    callers->unknown_caller = pm_profile_add_frame(profile, &unknown);
    learn(callers);
    return callers;
}

void pm_callers_free(pm_callers *callers) {
    if (callers != NULL) {
        g_free(callers->called);
        g_free(callers->calling);
        g_free(callers->example);
        pm_table_clear(&callers->route_index);
        g_array_unref(callers->routes);
        g_free(callers);
    }
}

static const route *find_route(const pm_callers *callers, uint32_t function, uint32_t callee) {
    uint32_t index = pm_table_get(&callers->route_index, pm_table_pair(function, callee));
    return index != 0 ? &g_array_index(callers->routes, route, index - 1) : NULL;
}

static uint32_t add_route(pm_callers *callers, uint32_t parent, const route *through) {
    const uint32_t *frames = frames_of(callers, through->location);
    for (uint32_t i = 0; i < through->common; i++) {
        uint32_t frame = frames[i];
        if (through->detail_differs &&
            (frame_at(callers, frame)->line != 0 || frame_at(callers, frame)->tier != 0)) {
            pm_frame_spec spec = pm_profile_spec(callers->profile, frame);
            spec.line = spec.tier = 0;
            frame = pm_profile_add_frame(callers->profile, &spec);
        }
        parent = pm_tree_append(&callers->profile->tree, parent, frame);
    }
    return through->forks ? pm_tree_append(&callers->profile->tree, parent, callers->unknown_caller)
                          : parent;
}

// Whether the one function that `site` was seen to call can be trusted to have called `callee`.
static bool is_borne_out(const pm_callers *callers, uint32_t site, pm_step_id callee,
                         bool has_route) {
    uint32_t function = pm_location_at(callers->locations, pm_step_location(callee))->function;
    uint32_t calling = callers->calling[function];
    if (calling == callers->called[site]) {
        return true;
    }
    bool has_only_other_callers =
        pm_step_sort(callee) == PM_STEP_JAVA && calling != 0 && !has_route;
    return pm_location_at(callers->locations, site)->calls == PM_CALLS_CONVINCING &&
           !has_only_other_callers;
}

uint32_t pm_callers_fill(pm_callers *callers, uint32_t parent, pm_step_id site, pm_step_id gap,
                         pm_step_id callee, bool *restored) {
    uint32_t function = pm_location_at(callers->locations, pm_step_location(callee))->function;
    uint32_t called = callers->called[pm_step_location(site)];
    const route *through = find_route(callers, called, function);
    bool known = called != 0 && called != SEVERAL;
    if (gap == PM_STEP_MAYBE_SKIPPED) {
        if (called == function && through == NULL) {
            return parent;
        }
        known = called != function && through != NULL;
    }
    if (!known || !is_borne_out(callers, pm_step_location(site), callee, through != NULL)) {
        return pm_tree_append(&callers->profile->tree, parent, callers->unknown_caller);
    }
    *restored = true;
    // HotSpot's stubs and leaf functions are never seen below their caller, having no frame at all.
    // They are reached by one of the calls that are seen.
    unsigned sort = pm_step_sort(callee);
    if (through == NULL && sort == PM_STEP_JVM) {
        through = find_route(callers, called, ANY_CALLEE);
    }
    // Without a route, the call may have gone through inlined frames or, into a native library,
    // through more functions that have no frame.
    uint32_t example = callers->example[called];
    bool forks = pm_location_at(callers->locations, example)->inlines ||
                 (sort != PM_STEP_JVM && sort != PM_STEP_JAVA);
    route function_alone = {example, 1, .forks = forks, .detail_differs = true};
    return add_route(callers, parent, through != NULL ? through : &function_alone);
}
