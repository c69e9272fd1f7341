#include "profile/methods.h"

#include "profile/measure.h"
#include "profile/stacks.h"

#include <string.h>

// A callee with less than one part in this many of a method's self explains nothing.
#define MINOR_CALLEE 4

// A method's total is the growth of the running sum while it is on the stack.
typedef struct {
    uint64_t self[PM_SIDES], total[PM_SIDES];
    uint32_t on_stack;
    bool listed, is_label;
    pm_role role;
    uint32_t callee;
    uint64_t callee_weight; // 0 when there is none
} tally;

typedef struct {
    uint32_t label;
    uint32_t blamed; // the depth of the frame that a stack that ends here is booked to
} path_frame;

typedef struct {
    const pm_labels *labels;
    bool blames_caller;
    tally *tallies; // by label
    GArray *path;   // path_frame
    uint64_t sum[PM_SIDES];
    pm_table calls;       // from a method and its callee to an index in `call_weights`, plus one
    GArray *call_weights; // uint64_t
} counter;

static path_frame *frame_at(const counter *self, uint32_t depth) {
    return &g_array_index(self->path, path_frame, depth);
}

static tally *method_at(const counter *self, uint32_t depth) {
    return &self->tallies[frame_at(self, depth)->label];
}

static const char *name_of(const counter *self, uint32_t label) {
    return pm_labels_string(self->labels, self->labels->items[label].name);
}

static void leave(counter *self, uint32_t depth) {
    for (uint32_t i = depth; i < self->path->len; i++) {
        tally *method = method_at(self, i);
        if (--method->on_stack == 0) {
            method->total[0] += self->sum[0];
            method->total[1] += self->sum[1];
        }
    }
}

static void enter(counter *self, uint32_t depth, pm_step step) {
    *frame_at(self, depth) = (path_frame){step.label, depth};
    tally *method = method_at(self, depth);
    if (!method->listed && step.kind > PM_FRAME_THREAD) {
        method->listed = true;
        method->is_label = step.kind == PM_FRAME_LABEL;
        method->role = pm_role_of(name_of(self, step.label), step.kind);
    }
    if (self->blames_caller && depth > 0) {
        uint32_t outer = frame_at(self, depth - 1)->blamed;
        if (method_at(self, outer)->role > method->role) {
            frame_at(self, depth)->blamed = outer;
        }
    }
    if (method->on_stack++ == 0) {
        method->total[0] -= self->sum[0];
        method->total[1] -= self->sum[1];
    }
}

static void add_callee(counter *self, uint32_t depth, uint64_t weight) {
    // A thread that waits for a CPU may have been stopped anywhere, so its state says more.
    uint32_t last = frame_at(self, self->path->len - 1)->label;
    bool ends_in_state = self->tallies[last].is_label && name_of(self, last)[0] == '[';
    uint32_t callee = ends_in_state ? last : frame_at(self, depth + 1)->label;
    uint32_t *index =
        pm_table_at(&self->calls, pm_table_pair(frame_at(self, depth)->label, callee));
    if (*index == 0) {
        *index = g_array_set_size(self->call_weights, self->call_weights->len + 1)->len;
    }
    uint64_t *call_weight = &g_array_index(self->call_weights, uint64_t, *index - 1);
    *call_weight += weight;
    tally *method = method_at(self, depth);
    if (*call_weight > method->callee_weight) {
        method->callee = callee;
        method->callee_weight = *call_weight;
    }
}

static void add_stack(counter *self, const pm_stack *stack) {
    uint32_t depth = stack->shared + stack->added;
    leave(self, stack->shared);
    g_array_set_size(self->path, depth);
    for (uint32_t i = 0; i < stack->added; i++) {
        enter(self, stack->shared + i, stack->steps[i]);
    }
    self->sum[0] += stack->weights[0];
    self->sum[1] += stack->weights[1];
    if (depth == 0) {
        return;
    }
    uint32_t blamed = frame_at(self, depth - 1)->blamed;
    tally *method = method_at(self, blamed);
    method->listed = true;
    method->self[0] += stack->weights[0];
    method->self[1] += stack->weights[1];
    if (blamed + 1 < depth) {
        add_callee(self, blamed, stack->weights[PM_SIDE_PROFILE]);
    }
}

static int compare_rows(const void *left_row, const void *right_row) {
    const pm_method_row *left = left_row;
    const pm_method_row *right = right_row;
    if (left->self[0] != right->self[0]) {
        return left->self[0] > right->self[0] ? -1 : 1;
    }
    return (left->total[0] < right->total[0]) - (left->total[0] > right->total[0]);
}

static void clear_row(void *data) {
    pm_method_row *row = data;
    g_free(row->name);
    g_free(row->callee);
}

static char *title_of(const pm_labels *labels, uint32_t label) {
    GString *title = g_string_new(NULL);
    pm_labels_append_title(labels, label, title);
    return g_string_free(title, false);
}

static GArray *list_rows(const counter *self) {
    GArray *rows = g_array_new(false, false, sizeof(pm_method_row));
    g_array_set_clear_func(rows, clear_row);
    for (uint32_t label = 0; label < self->labels->count; label++) {
        const tally *method = &self->tallies[label];
        if (method->listed) {
            pm_method_row row = {.name = title_of(self->labels, label),
                                 .role = method->role,
                                 .is_label = method->is_label};
            if (method->callee_weight > method->self[PM_SIDE_PROFILE] / MINOR_CALLEE) {
                row.callee = title_of(self->labels, method->callee);
            }
            memcpy(row.self, method->self, sizeof row.self);
            memcpy(row.total, method->total, sizeof row.total);
            g_array_append_val(rows, row);
        }
    }
    g_array_sort(rows, compare_rows); // stable, and the labels are in the order of their names
    return rows;
}

GArray *pm_methods_of_events(const pm_profile *profile, const pm_profile *baseline,
                             const uint32_t events[PM_SIDES], unsigned style) {
    g_autoptr(pm_stacks) stacks = pm_stacks_of_events(profile, baseline, events, style);
    const pm_labels *labels = pm_stacks_labels(stacks);
    g_autofree tally *tallies = g_new0(tally, labels->count + 1);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(path_frame));
    g_autoptr(GArray) call_weights = g_array_new(false, true, sizeof(uint64_t));
    const pm_measure *measure =
        pm_measure_of(pm_profile_event_at(profile, events[PM_SIDE_PROFILE]));
    counter self = {labels, measure->blames_caller, tallies, path, .call_weights = call_weights};
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        add_stack(&self, stack);
    }
    leave(&self, 0);
    pm_table_clear(&self.calls);
    return list_rows(&self);
}
