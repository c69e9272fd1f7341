// Walks the bytecode forwards from the witness before the gap, into inlined methods and out of
// them, and then keeps what leads to the witness after it.
#include "jit/passage.h"

// The walk is breadth-first, so this leaves out the longest ways.
enum { NODE_LIMIT = 2048, EDGE_LIMIT = 2 * NODE_LIMIT };

typedef struct {
    pm_passage_step step;
    uint32_t last_edge; // into it, from 1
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
    const pm_crossing *crossing;
    fence fence;
    bool passes_calls;
    pm_table seen; // (scope, place) to the node, from 1
    uint32_t node_count, edge_count;
    node nodes[NODE_LIMIT];
    edge edges[EDGE_LIMIT];
} walk;

static const pm_outline *outline_of(const walk *way, uint32_t scope) {
    return pm_positions_scope(way->positions, scope)->outline;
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
         callee = pm_positions_scope(way->positions, callee)->sibling) {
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
    bool has_returned = from == 0 && way->crossing->before.kind == PM_WITNESS_CALL;
    if (bytecode->kind == PM_BYTECODE_INVOKE && !has_returned) {
        go_through_call(way, from, place);
    } else if (bytecode->kind == PM_BYTECODE_RETURN && scope != way->fence.scope) {
        const pm_position *call =
            pm_position_at(way->positions, pm_positions_scope(way->positions, scope)->call);
        go(way, from, call->scope, call->place + 1);
    } else if (bytecode->kind < PM_BYTECODE_GOTO) {
        go(way, from, scope, place + 1);
    }
}

static bool is_goal(const walk *way, const pm_passage_step *step) {
    if (way->crossing->after.position == 0) {
        return step->scope == PM_OUTERMOST_SCOPE && step->bytecode->kind == PM_BYTECODE_RETURN;
    }
    const pm_position *goal = pm_position_at(way->positions, way->crossing->after.position);
    return goal->scope == step->scope &&
           outline_of(way, step->scope)->bytecodes + goal->place == step->bytecode;
}

// The start is node 0, which no edge leads to: a loop comes back to another node for its bytecode.
static void cross(walk *way, GArray *steps) {
    const pm_gap_edge *start = &way->crossing->before;
    way->node_count = way->edge_count = 0;
    add_node(way, pm_gap_edge_scope(way->positions, start),
             pm_position_at(way->positions, start->position)->place);
    bool must_go_round = way->crossing->is_in_loop || way->crossing->is_bare_loop;
    uint32_t kept[NODE_LIMIT];
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < way->node_count; i++) {
        node *at = &way->nodes[i];
        at->is_kept = is_goal(way, &at->step) && (i > 0 || !must_go_round);
        if (at->is_kept) {
            kept[kept_count++] = i;
        }
        if (!at->is_kept || i == 0) {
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

// Around the method that holds both witnesses, or around its loop when the gap lies in one.
static fence fence_of(const pm_positions *positions, const pm_crossing *crossing) {
    const pm_outline *outline = pm_positions_scope(positions, crossing->scope)->outline;
    if (outline != NULL && crossing->is_in_loop) {
        uint32_t before = pm_position_lift(positions, crossing->before.position, crossing->scope);
        uint32_t after = pm_position_lift(positions, crossing->after.position, crossing->scope);
        const pm_bytecode *a = &outline->bytecodes[pm_position_at(positions, before)->place];
        const pm_bytecode *b = &outline->bytecodes[pm_position_at(positions, after)->place];
        if (a->loop_end != 0 && b->loop_end != 0) {
            return (fence){crossing->scope, MIN(a->loop_start, b->loop_start),
                           MAX(a->loop_end, b->loop_end)};
        }
    }
    return (fence){crossing->scope, 0, UINT32_MAX};
}

GArray *pm_passage_find(const pm_positions *positions, const pm_crossing *crossing) {
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(pm_passage_step));
    if (pm_positions_scope(positions, pm_gap_edge_scope(positions, &crossing->before))->outline ==
        NULL) {
        return steps;
    }
    g_autofree walk *way = g_new(walk, 1);
    way->positions = positions;
    way->crossing = crossing;
    way->seen = (pm_table){0};
    // Witnesses in inner loops do not say which loop of the bytecode the gap's own is.
    bool is_fenced =
        !crossing->is_in_loop || (crossing->before.is_level && crossing->after.is_level);
    for (unsigned round = 0; round < 2 && steps->len == 0; round++) {
        way->passes_calls = round > 0;
        if (is_fenced) {
            way->fence = fence_of(positions, crossing);
            cross(way, steps);
        }
        if (steps->len == 0 && crossing->is_in_loop) {
            way->fence = (fence){0};
            cross(way, steps);
        }
    }
    return steps;
}
