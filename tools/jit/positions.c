#include "jit/positions.h"

void pm_positions_init(pm_positions *positions) {
    *positions = (pm_positions){.scopes = g_array_new(FALSE, FALSE, sizeof(pm_inline_scope)),
                                .positions = g_array_new(FALSE, FALSE, sizeof(pm_position))};
    *(pm_inline_scope *)pm_array_extend(positions->scopes, sizeof(pm_inline_scope)) =
        (pm_inline_scope){0};
    *(pm_position *)pm_array_extend(positions->positions, sizeof(pm_position)) = (pm_position){0};
}

void pm_positions_clear(pm_positions *positions) {
    g_array_unref(positions->scopes);
    g_array_unref(positions->positions);
    pm_table_clear(&positions->scopes_by_call);
    pm_table_clear(&positions->positions_by_bci);
}

uint32_t pm_positions_add_scope(pm_positions *positions, uint32_t call, uint32_t method) {
    uint32_t *scope = pm_table_at(&positions->scopes_by_call, pm_table_pair(call, method));
    if (*scope == 0) {
        pm_position *caller = pm_position_at(positions, call);
        pm_inline_scope added = {NULL, method, call,
                                 pm_positions_scope(positions, caller->scope)->depth + 1,
                                 caller->callee};
        *scope = caller->callee = positions->scopes->len;
        *(pm_inline_scope *)pm_array_extend(positions->scopes, sizeof added) = added;
    }
    return *scope;
}

uint32_t pm_positions_add(pm_positions *positions, uint32_t scope, int32_t bci) {
    uint32_t *position =
        pm_table_at(&positions->positions_by_bci, pm_table_pair(scope, (uint32_t)bci));
    if (*position == 0) {
        const pm_outline *outline = pm_positions_scope(positions, scope)->outline;
        pm_position added = {.scope = scope, .bci = bci, .kind = PM_BYTECODE_MOVE};
        if (outline != NULL && bci >= 0) {
            added.place = pm_outline_find(outline, bci);
            added.kind = outline->bytecodes[added.place].kind;
        }
        *position = positions->positions->len;
        *(pm_position *)pm_array_extend(positions->positions, sizeof added) = added;
    }
    return *position;
}

uint32_t pm_positions_find(const pm_positions *positions, uint32_t scope, int32_t bci) {
    return pm_table_get(&positions->positions_by_bci, pm_table_pair(scope, (uint32_t)bci));
}

uint32_t pm_positions_parent(const pm_positions *positions, uint32_t scope) {
    return pm_position_at(positions, pm_positions_scope(positions, scope)->call)->scope;
}

uint32_t pm_positions_common(const pm_positions *positions, uint32_t a, uint32_t b) {
    while (a != b && a != 0) {
        if (pm_positions_scope(positions, a)->depth > pm_positions_scope(positions, b)->depth) {
            a = pm_positions_parent(positions, a);
        } else {
            b = pm_positions_parent(positions, b);
        }
    }
    return b;
}

uint32_t pm_position_lift(const pm_positions *positions, uint32_t position, uint32_t scope) {
    while (position != 0 && pm_position_at(positions, position)->scope != scope) {
        position = pm_positions_scope(positions, pm_position_at(positions, position)->scope)->call;
    }
    return position;
}

pm_bytecode_loop pm_position_loop(const pm_positions *positions, uint32_t position) {
    while (position != 0) {
        const pm_position *at = pm_position_at(positions, position);
        const pm_inline_scope *scope = pm_positions_scope(positions, at->scope);
        if (scope->outline == NULL) {
            return (pm_bytecode_loop){at->scope, 0};
        }
        const pm_bytecode *bytecode = &scope->outline->bytecodes[at->place];
        if (bytecode->loop_end != 0) {
            return (pm_bytecode_loop){at->scope, bytecode->loop_start};
        }
        position = scope->call;
    }
    return (pm_bytecode_loop){0};
}

static int compare_bytecodes(const void *left, const void *right, void *positions) {
    const pm_position *a = pm_position_at(positions, *(const uint32_t *)left);
    const pm_position *b = pm_position_at(positions, *(const uint32_t *)right);
    return a->scope != b->scope ? (a->scope > b->scope) - (a->scope < b->scope)
                                : (a->bci > b->bci) - (a->bci < b->bci);
}

// A scope's number is above its parent's, so sizes add up backwards and ranks go out forwards.
uint32_t *pm_positions_rank(const pm_positions *positions) {
    uint32_t count = positions->positions->len;
    g_autofree uint32_t *sorted = g_new(uint32_t, count);
    g_autofree uint32_t *sizes = g_new0(uint32_t, positions->scopes->len);
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = i;
        sizes[pm_position_at(positions, i)->scope]++;
    }
    for (uint32_t scope = positions->scopes->len - 1; scope > 0; scope--) {
        sizes[pm_positions_parent(positions, scope)] += sizes[scope];
    }
    g_qsort_with_data(sorted, (gint)count, sizeof *sorted, compare_bytecodes, (void *)positions);
    g_autofree uint32_t *next_rank = g_new0(uint32_t, positions->scopes->len);
    uint32_t *ranks = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        const pm_position *position = pm_position_at(positions, sorted[i]);
        uint32_t *next = &next_rank[position->scope];
        ranks[sorted[i]] = (*next)++;
        for (uint32_t callee = position->callee; callee != 0;
             callee = pm_positions_scope(positions, callee)->sibling) {
            next_rank[callee] = *next;
            *next += sizes[callee];
        }
    }
    return ranks;
}
