// Walks the bytecode forwards from the witnesses before the gap, into inlined methods and out of
// them, and then keeps what leads to a witness after it.
#include "jit/passage.h"

// The walk is breadth-first, so this leaves out the longest ways.
enum { NODE_LIMIT = 2048, EDGE_LIMIT = 2 * NODE_LIMIT };

typedef struct {
    pm_passage_step step;
    uint32_t last_edge;          // into it, from 1
    bool is_start, has_returned; // a start may be a call that is over
    bool is_kept;
} node;

typedef struct {
    uint32_t from;
    uint32_t earlier; // edge into the same node
} edge;

// The part of the bytecode that the walk does not leave. With scope 0, it is all.
typedef struct {
    uint32_t scope;
    uint32_t start, end; // places in its outline
} fence;

typedef struct {
    const pm_positions *positions;
    const pm_gap *gap;
    fence fence;
    bool passes_calls;
    pm_table seen; // (scope, place) to the node, from 1
    uint32_t node_count, edge_count;
    node nodes[NODE_LIMIT];
    edge edges[EDGE_LIMIT];
} walk;

static const pm_outline *outline_of(const walk *way, uint32_t scope) {
    return pm_scope_at(way->positions, scope)->outline;
}

static node *add_node(walk *way, uint32_t scope, uint32_t place) {
    node *added = &way->nodes[way->node_count++];
    *added =
        (node){.step = {.scope = scope, .bytecode = &outline_of(way, scope)->bytecodes[place]}};
    return added;
}

static void go(walk *way, uint32_t from, uint32_t scope, uint32_t place) {
    const pm_outline *outline = outline_of(way, scope);
    bool is_outside =
        scope == way->fence.scope && (place < way->fence.start || place >= way->fence.end);
    if (outline == NULL || place >= outline->count || is_outside || way->node_count == NODE_LIMIT ||
        way->edge_count == EDGE_LIMIT) {
        return;
    }
    uint32_t *known = pm_table_at(&way->seen, pm_table_pair(scope, place));
    if (*known == 0) {
        add_node(way, scope, place);
        *known = way->node_count;
    }
    node *to = &way->nodes[*known - 1];
    way->edges[way->edge_count++] = (edge){from, to->last_edge};
    to->last_edge = way->edge_count;
}

// A real call has a witness, so no way through a gap passes one, unless it is only the slow path of
// an intrinsic.
static void go_through_call(walk *way, uint32_t from, uint32_t place) {
    pm_passage_step *step = &way->nodes[from].step;
    const pm_position *call =
        pm_position_at(way->positions, pm_positions_find(way->positions, step->scope,
                                                         (int32_t)step->bytecode->bci));
    bool is_known = call->scope != 0;
    step->has_slow_path = is_known && call->is_called && way->passes_calls;
    step->hides_callee =
        !is_known || (call->callee == 0 && !call->is_called) || step->has_slow_path;
    for (uint32_t callee = is_known ? call->callee : 0; callee != 0;
         callee = pm_scope_at(way->positions, callee)->sibling) {
        step->hides_callee |= outline_of(way, callee) == NULL;
        go(way, from, callee, 0);
    }
    if (step->hides_callee) {
        go(way, from, step->scope, place + 1);
    }
}

static void go_on(walk *way, uint32_t from) {
    uint32_t scope = way->nodes[from].step.scope;
    const pm_bytecode *bytecode = way->nodes[from].step.bytecode;
    const pm_outline *outline = outline_of(way, scope);
    uint32_t place = (uint32_t)(bytecode - outline->bytecodes);
    for (uint32_t i = bytecode->first_target; i < bytecode[1].first_target; i++) {
        go(way, from, scope, outline->targets[i]);
    }
    if (bytecode->kind == PM_BYTECODE_INVOKE && !way->nodes[from].has_returned) {
        go_through_call(way, from, place);
    } else if (bytecode->kind == PM_BYTECODE_RETURN && scope != way->fence.scope) {
        const pm_position *call =
            pm_position_at(way->positions, pm_scope_at(way->positions, scope)->call);
        go(way, from, call->scope, call->place + 1);
    } else if (bytecode->kind < PM_BYTECODE_GOTO) {
        go(way, from, scope, place + 1);
    }
}

static bool is_goal(const walk *way, const node *at) {
    const pm_gap_side *after = &way->gap->after;
    const pm_passage_step *step = &at->step;
    if (after->reaches_end && step->scope == PM_OUTERMOST_SCOPE &&
        step->bytecode->kind == PM_BYTECODE_RETURN) {
        return true;
    }
    const pm_bytecode *first = outline_of(way, step->scope)->bytecodes;
    for (uint32_t i = 0; i < after->count; i++) {
        const pm_position *goal = pm_position_at(way->positions, after->witnesses[i].position);
        if (goal->scope == step->scope && first + goal->place == step->bytecode) {
            return true;
        }
    }
    return false;
}

static void add_starts(walk *way) {
    const pm_gap_side *before = &way->gap->before;
    if (before->reaches_end && outline_of(way, PM_OUTERMOST_SCOPE) != NULL) {
        add_node(way, PM_OUTERMOST_SCOPE, 0)->is_start = true;
    }
    for (uint32_t i = 0; i < before->count; i++) {
        const pm_position *start = pm_position_at(way->positions, before->witnesses[i].position);
        if (outline_of(way, start->scope) != NULL) {
            node *added = add_node(way, start->scope, start->place);
            added->is_start = true;
            added->has_returned = before->witnesses[i].kind == PM_WITNESS_CALL;
        }
    }
}

static void cross(walk *way, GArray *steps) {
    way->node_count = way->edge_count = 0;
    add_starts(way);
    uint32_t kept[NODE_LIMIT];
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < way->node_count; i++) {
        node *at = &way->nodes[i];
        at->is_kept = is_goal(way, at) && !(at->is_start && way->gap->is_in_loop);
        if (at->is_kept) {
            kept[kept_count++] = i;
        }
        if (!at->is_kept || at->is_start) {
            go_on(way, i);
        }
    }
    for (uint32_t i = 0; i < kept_count; i++) {
        const node *at = &way->nodes[kept[i]];
        g_array_append_vals(steps, &at->step, 1);
        for (uint32_t in = at->last_edge; in != 0; in = way->edges[in - 1].earlier) {
            uint32_t from = way->edges[in - 1].from;
            if (!way->nodes[from].is_kept) {
                way->nodes[from].is_kept = true;
                kept[kept_count++] = from;
            }
        }
    }
    pm_table_clear(&way->seen);
}

// Around the method that holds all the witnesses, or around its loop when the gap lies in one.
static fence fence_of(const pm_positions *positions, const pm_gap *gap) {
    fence around = {pm_gap_scope(positions, gap), 0, UINT32_MAX};
    const pm_outline *outline = pm_scope_at(positions, around.scope)->outline;
    if (!gap->is_in_loop || outline == NULL) {
        return around;
    }
    uint32_t start = UINT32_MAX;
    uint32_t end = 0;
    const pm_gap_side *const sides[] = {&gap->before, &gap->after};
    for (size_t side = 0; side < G_N_ELEMENTS(sides); side++) {
        for (uint32_t i = 0; i < sides[side]->count; i++) {
            uint32_t lifted =
                pm_position_lift(positions, sides[side]->witnesses[i].position, around.scope);
            const pm_bytecode *at = &outline->bytecodes[pm_position_at(positions, lifted)->place];
            if (at->loop_end == 0) {
                return around;
            }
            start = MIN(start, at->loop_start);
            end = MAX(end, at->loop_end);
        }
    }
    return (fence){around.scope, start, end};
}

GArray *pm_passage_find(const pm_positions *positions, const pm_gap *gap) {
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(pm_passage_step));
    g_autofree walk *way = g_new(walk, 1);
    way->positions = positions;
    way->gap = gap;
    way->seen = (pm_table){0};
    for (unsigned round = 0; round < 2 && steps->len == 0; round++) {
        way->passes_calls = round > 0;
        if (gap->is_level || !gap->is_in_loop) {
            way->fence = fence_of(positions, gap);
            cross(way, steps);
        }
        if (steps->len == 0 && gap->is_in_loop) {
            way->fence = (fence){0};
            cross(way, steps);
        }
    }
    return steps;
}
