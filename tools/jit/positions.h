// The places in the bytecode that one compiled method's records name. A scope is one inlined copy
// of a method, and a position is a bytecode in a scope. Both are numbered from 1; 0 is none.
#pragma once

#include "base/table.h"
#include "jit/outline.h"

enum { PM_OUTERMOST_SCOPE = 1 };

typedef struct {
    const pm_outline *outline; // borrowed; null when the journal has none
    uint32_t method;           // its number in the journal
    uint32_t call;             // the position at which it is inlined
    uint32_t depth;            // 1 for the outermost
    uint32_t sibling;          // another scope that is inlined at the same position
} pm_inline_scope;

typedef struct {
    uint32_t scope;
    int32_t bci;
    uint32_t place;  // in the scope's outline
    uint32_t callee; // a scope that is inlined here
    uint8_t kind;    // pm_bytecode_kind
    bool is_called;  // the code has a real call for it
} pm_position;

// Adding a scope or a position may move the others.
typedef struct {
    GArray *scopes, *positions;
    pm_table scopes_by_call, positions_by_bci;
} pm_positions;

void pm_positions_init(pm_positions *positions);
void pm_positions_clear(pm_positions *positions);

static inline pm_inline_scope *pm_positions_scope(const pm_positions *positions, uint32_t scope) {
    return &g_array_index(positions->scopes, pm_inline_scope, scope);
}

static inline pm_position *pm_position_at(const pm_positions *positions, uint32_t position) {
    return &g_array_index(positions->positions, pm_position, position);
}

// Whether C2 can make any amount of code of it, with branches and loops: a call may be an
// intrinsic.
static inline bool pm_position_is_large(const pm_position *position) {
    return position->kind == PM_BYTECODE_TYPE_CHECK || position->kind == PM_BYTECODE_ALLOCATE ||
           position->kind == PM_BYTECODE_MONITOR ||
           (position->kind == PM_BYTECODE_INVOKE && position->callee == 0 && !position->is_called);
}

// These two find what exists, or else add it. Give a new scope its outline before any position.
uint32_t pm_positions_add_scope(pm_positions *positions, uint32_t call, uint32_t method);
uint32_t pm_positions_add(pm_positions *positions, uint32_t scope, int32_t bci);
// 0 when it has not been added.
uint32_t pm_positions_find(const pm_positions *positions, uint32_t scope, int32_t bci);

// The scope into which `scope` is inlined; 0 for the outermost.
uint32_t pm_positions_parent(const pm_positions *positions, uint32_t scope);
// The innermost scope that holds both. With 0 for `a`, it is `b`.
uint32_t pm_positions_common(const pm_positions *positions, uint32_t a, uint32_t b);
// The position in `scope` through which `position`, which lies in or below it, is reached.
uint32_t pm_position_lift(const pm_positions *positions, uint32_t position, uint32_t scope);
// The innermost loop, in its method or a caller, that may run it again. Its scope is 0
// when there is none. A method without an outline is taken to be one loop.
typedef struct {
    uint32_t scope, start;
} pm_bytecode_loop;
pm_bytecode_loop pm_position_loop(const pm_positions *positions, uint32_t position);
// For each position, its rank in the order of the bytecode with all callees written out. The caller
// frees the result.
uint32_t *pm_positions_rank(const pm_positions *positions);
