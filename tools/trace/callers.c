// A profile adds a stack's weight to all of its callers. Where one traced call runs inside another,
// its time is in both durations, so it is taken off the outer one: each box then spans its calls'
// true time, under recursion too.
#include "trace/callers.h"

#include "base/table.h"
#include "jit/names.h"

typedef struct {
    uint32_t frame;  // in the profile
    uint32_t method; // equal for frames that differ only in their line
} frame;

typedef struct {
    uint32_t site, thread;
    uint32_t node; // in the profile
    uint32_t path; // of its caller, in the tree of exact paths
    uint64_t total, nested;
} stack;

// A call site below the path `parent`. Unlike the profile's tree, this one keeps every detail.
typedef struct {
    uint32_t parent, method;
} path;

typedef struct {
    uint32_t stack;
    pm_tally_sample counts;
} sample;

struct pm_trace_callers {
    pm_profile *profile;
    const pm_resolve_options *options;
    const pm_tally_origin *origin;
    GArray *frames, *stacks, *paths, *samples; // in the first three, item 0 is a placeholder
    pm_table frames_by_offset, stacks_by_offset;
    pm_table paths_by_step;  // (parent, frame's offset)
    pm_table stacks_by_leaf; // (path, method)
    GHashTable *by_site;     // pm_tally_sample: the sum of its samples
};

pm_profile *pm_trace_callers_profile_new(const pm_resolve_options *options) {
    pm_profile *profile = pm_profile_new(options->detail);
    g_free(profile->event);
    profile->event = g_strdup("traced calls");
    profile->unit = options->weight == PM_WEIGHT_SAMPLES ? "samples" : "nanoseconds";
    return profile;
}

static GArray *list_with_placeholder(size_t item_size) {
    return g_array_set_size(g_array_new(FALSE, TRUE, (guint)item_size), 1);
}

pm_trace_callers *pm_trace_callers_new(pm_profile *profile, const pm_resolve_options *options,
                                       const pm_tally_origin *origin) {
    pm_trace_callers callers = {
        profile,
        options,
        origin,
        .frames = list_with_placeholder(sizeof(frame)),
        .stacks = list_with_placeholder(sizeof(stack)),
        .paths = list_with_placeholder(sizeof(path)),
        .samples = g_array_new(FALSE, FALSE, sizeof(sample)),
        .by_site = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return g_memdup2(&callers, sizeof callers);
}

void pm_trace_callers_free(pm_trace_callers *callers) {
    if (callers == NULL) {
        return;
    }
    g_array_unref(callers->frames);
    g_array_unref(callers->stacks);
    g_array_unref(callers->paths);
    g_array_unref(callers->samples);
    pm_table_clear(&callers->frames_by_offset);
    pm_table_clear(&callers->stacks_by_offset);
    pm_table_clear(&callers->paths_by_step);
    pm_table_clear(&callers->stacks_by_leaf);
    g_hash_table_unref(callers->by_site);
    g_free(callers);
}

static bool has_signatures(const pm_trace_callers *callers) {
    return (callers->profile->detail & PM_DETAIL_SIGNATURES) != 0;
}

static void read_frame(pm_trace_callers *callers, uint32_t line, uint32_t offset,
                       pm_cursor *record) {
    const char *class_name = pm_cursor_string(record);
    const char *method = pm_cursor_string(record);
    const char *descriptor = pm_cursor_string(record);
    const char *source = pm_cursor_string(record);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) signature = g_string_new(NULL);
    g_autoptr(GString) file = g_string_new(NULL);
    pm_name_append_method(name, class_name, method, NULL);
    pm_name_append_method(signature, class_name, method, *descriptor != '\0' ? descriptor : NULL);
    if (*source != '\0') {
        pm_name_append_file(file, class_name, source);
    }
    pm_frame_spec spec = {.name = has_signatures(callers) ? signature->str : name->str,
                          .file = file->str,
                          .line = line,
                          .kind = PM_FRAME_COMPILED};
    frame added = {pm_profile_add_frame(callers->profile, &spec),
                   pm_profile_add_string(callers->profile, signature->str)};
    *pm_table_at(&callers->frames_by_offset, offset) = callers->frames->len;
    g_array_append_val(callers->frames, added);
}

static uint32_t add_path(pm_trace_callers *callers, uint32_t parent, uint32_t step,
                         uint32_t method) {
    uint32_t *index = pm_table_at(&callers->paths_by_step, pm_table_pair(parent, step));
    if (*index == 0) {
        *index = callers->paths->len;
        path added = {parent, method};
        g_array_append_val(callers->paths, added);
    }
    return *index;
}

static uint32_t add_mark(pm_trace_callers *callers, uint32_t parent, const char *name) {
    pm_frame_spec spec = {.name = name, .kind = PM_FRAME_MARK};
    return pm_profile_add_node(callers->profile, parent,
                               pm_profile_add_frame(callers->profile, &spec));
}

static uint32_t add_thread(pm_trace_callers *callers, const char *name) {
    g_autoptr(GString) text = g_string_new(NULL);
    pm_name_append_text(text, name, strlen(name));
    return pm_profile_add_thread(callers->profile, callers->origin->pid, 0,
                                 callers->origin->process_name,
                                 *name != '\0' ? text->str : "unnamed");
}

static bool read_stack(pm_trace_callers *callers, uint32_t site, uint32_t offset,
                       pm_cursor *record) {
    bool truncated = pm_cursor_u32(record) != 0;
    uint32_t count = pm_cursor_u32(record);
    const uint8_t *offsets = pm_cursor_array(record, count, sizeof(uint32_t));
    const char *thread = pm_cursor_string(record);
    if (record->failed || count == 0 || count > PM_TRACE_MAX_FRAMES) {
        return false;
    }
    stack added = {site, add_thread(callers, thread), .total = 0};
    added.node = pm_profile_add_root(callers->profile, added.thread);
    added.node = truncated ? add_mark(callers, added.node, PM_NAME_TRUNCATED) : added.node;
    added.path = add_path(callers, 0, pm_profile_add_string(callers->profile, thread), 0);
    const frame *step = NULL;
    for (uint32_t i = count; i-- > 0;) {
        pm_cursor item = pm_cursor_of(offsets + i * sizeof(uint32_t), sizeof(uint32_t));
        uint32_t index = pm_table_get(&callers->frames_by_offset, pm_cursor_u32(&item));
        if (index == 0) {
            return false;
        }
        step = &g_array_index(callers->frames, frame, index);
        added.node = pm_profile_add_node(callers->profile, added.node, step->frame);
        added.path = i > 0 ? add_path(callers, added.path, index, step->method) : added.path;
    }
    // Stacks that differ only in which call of one line they come from are one.
    uint32_t *index =
        pm_table_at(&callers->stacks_by_leaf, pm_table_pair(added.path, step->method));
    if (*index == 0) {
        *index = callers->stacks->len;
        g_array_append_val(callers->stacks, added);
    }
    *pm_table_at(&callers->stacks_by_offset, offset) = *index;
    return true;
}

static pm_tally_sample *sum_of_site(pm_trace_callers *callers, uint32_t site) {
    pm_tally_sample *sum = g_hash_table_lookup(callers->by_site, GUINT_TO_POINTER(site));
    if (sum == NULL) {
        sum = g_new0(pm_tally_sample, 1);
        g_hash_table_insert(callers->by_site, GUINT_TO_POINTER(site), sum);
    }
    return sum;
}

static bool read_sample(pm_trace_callers *callers, uint32_t stack_offset, pm_cursor *record) {
    sample added = {.stack = pm_table_get(&callers->stacks_by_offset, stack_offset)};
    added.counts.time = pm_cursor_u64(record);
    added.counts.calls = pm_cursor_u64(record);
    added.counts.total = pm_cursor_u64(record);
    if (added.stack == 0 || record->failed) {
        return false;
    }
    stack *sampled = &g_array_index(callers->stacks, stack, added.stack);
    sampled->total += added.counts.total;
    sum_of_site(callers, sampled->site)->calls += added.counts.calls;
    sum_of_site(callers, sampled->site)->total += added.counts.total;
    g_array_append_val(callers->samples, added);
    return true;
}

bool pm_trace_callers_read(pm_trace_callers *callers, uint32_t kind, uint32_t subject,
                           uint32_t offset, pm_cursor *record) {
    switch (kind) {
    case PM_TALLY_FRAME:
        read_frame(callers, subject, offset, record);
        return true;
    case PM_TALLY_STACK:
        return read_stack(callers, subject, offset, record);
    case PM_TALLY_SAMPLE:
        return read_sample(callers, subject, record);
    default:
        return false;
    }
}

static void add_calls(pm_trace_callers *callers, uint32_t node, uint32_t thread,
                      pm_tally_sample counts) {
    const pm_resolve_options *options = callers->options;
    uint64_t time = callers->origin->start + counts.time;
    if (counts.calls > 0 && time >= options->from && (options->to == 0 || time < options->to)) {
        pm_profile_add_samples(callers->profile, node, thread, time - options->from, counts.calls,
                               options->weight == PM_WEIGHT_SAMPLES ? counts.calls : counts.total);
    }
}

void pm_trace_callers_complete(pm_trace_callers *callers, uint32_t site,
                               const pm_traced_method *method, uint64_t calls, uint64_t total) {
    const pm_tally_sample *known = sum_of_site(callers, site);
    if (calls <= known->calls) {
        return;
    }
    uint32_t thread = add_thread(callers, "unknown");
    uint32_t caller =
        add_mark(callers, pm_profile_add_root(callers->profile, thread), PM_NAME_UNKNOWN_CALLER);
    pm_frame_spec spec = {.name = has_signatures(callers) ? method->signature : method->name,
                          .kind = PM_FRAME_COMPILED};
    uint32_t node = pm_profile_add_node(callers->profile, caller,
                                        pm_profile_add_frame(callers->profile, &spec));
    add_calls(callers, node, thread,
              (pm_tally_sample){0, calls - known->calls, total - MIN(total, known->total)});
}

// Books a stack's time to the nearest traced call around it.
static void book_to_outer_call(pm_trace_callers *callers, const stack *inner) {
    for (uint32_t index = inner->path; index != 0;) {
        const path *step = &g_array_index(callers->paths, path, index);
        uint32_t outer =
            pm_table_get(&callers->stacks_by_leaf, pm_table_pair(step->parent, step->method));
        if (outer != 0) {
            g_array_index(callers->stacks, stack, outer).nested += inner->total;
            return;
        }
        index = step->parent;
    }
}

void pm_trace_callers_finish(pm_trace_callers *callers) {
    for (guint i = 1; i < callers->stacks->len; i++) {
        book_to_outer_call(callers, &g_array_index(callers->stacks, stack, i));
    }
    for (guint i = 0; i < callers->samples->len; i++) {
        const sample *each = &g_array_index(callers->samples, sample, i);
        const stack *sampled = &g_array_index(callers->stacks, stack, each->stack);
        pm_tally_sample own = each->counts;
        uint64_t own_total = sampled->total - MIN(sampled->total, sampled->nested);
        own.total = (uint64_t)((__uint128_t)own.total * own_total / MAX(sampled->total, 1));
        add_calls(callers, sampled->node, sampled->thread, own);
    }
}
