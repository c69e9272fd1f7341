#include "profile/methods.h"

#include "profile/stacks.h"

#include <string.h>

// A method's total is the growth of the running sum while it is on the stack.
typedef struct {
    uint64_t self[PM_SIDES], total[PM_SIDES];
    uint32_t on_stack;
    bool listed;
} tally;

typedef struct {
    tally *tallies; // by label
    GArray *path;   // labels
    uint64_t sum[PM_SIDES];
} counter;

static void leave(counter *self, uint32_t depth) {
    for (uint32_t i = depth; i < self->path->len; i++) {
        tally *method = &self->tallies[g_array_index(self->path, uint32_t, i)];
        if (--method->on_stack == 0) {
            method->total[0] += self->sum[0];
            method->total[1] += self->sum[1];
        }
    }
}

static void add_stack(counter *self, const pm_stack *stack) {
    leave(self, stack->shared);
    g_array_set_size(self->path, stack->shared + stack->added);
    tally *method = NULL;
    for (uint32_t i = 0; i < stack->added; i++) {
        g_array_index(self->path, uint32_t, stack->shared + i) = stack->steps[i].label;
        method = &self->tallies[stack->steps[i].label];
        method->listed |= stack->steps[i].kind > PM_FRAME_THREAD;
        if (method->on_stack++ == 0) {
            method->total[0] -= self->sum[0];
            method->total[1] -= self->sum[1];
        }
    }
    for (int side = 0; side < PM_SIDES; side++) {
        self->sum[side] += stack->weights[side];
        if (method) {
            method->self[side] += stack->weights[side];
            method->listed = true;
        }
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

static void clear_row(void *row) {
    g_free(((pm_method_row *)row)->name);
}

GArray *pm_profile_methods(const pm_profile *profile, const pm_profile *baseline, unsigned style) {
    g_autoptr(pm_stacks) stacks = pm_stacks_new(profile, baseline, style);
    const pm_labels *labels = pm_stacks_labels(stacks);
    g_autofree tally *tallies = g_new0(tally, labels->count + 1);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    counter self = {.tallies = tallies, .path = path};
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        add_stack(&self, stack);
    }
    leave(&self, 0);

    GArray *rows = g_array_new(false, false, sizeof(pm_method_row));
    g_array_set_clear_func(rows, clear_row);
    for (uint32_t label = 0; label < labels->count; label++) {
        if (tallies[label].listed) {
            GString *name = g_string_new(NULL);
            pm_labels_append_title(labels, label, name);
            pm_method_row row = {.name = g_string_free(name, false)};
            memcpy(row.self, tallies[label].self, sizeof row.self);
            memcpy(row.total, tallies[label].total, sizeof row.total);
            g_array_append_val(rows, row);
        }
    }
    g_array_sort(rows, compare_rows); // stable, and the labels are in the order of their names
    return rows;
}
