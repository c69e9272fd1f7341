#include "jit/verdict.h"

#include "jit/passage.h"
#include "perfmap/journal.h"

enum {
    // With hints, this many instructions without one are the operands and spills of a neighbour.
    SHORT_GAP = 12,
    // The shares of a passage's work, in percent, for which a scope is named by itself, and for
    // which it is shown as certain with all that is inlined into it.
    DECISIVE_SHARE = 75,
    CERTAIN_SHARE = 90,
    // The least that a hidden callee is taken to have, in instructions.
    SMALLEST_CALLEE = 2,
    // With hints, a hidden callee is suspected when the code is this many times the bytecode's
    // work.
    UNEXPLAINED_FACTOR = 4,
};

// What the instruction in question does. Only some bytecodes can be the source of the last three.
typedef enum { ANY_WORK, DIVISION, ATOMIC_ACCESS, STUB_CALL, WORK_KINDS } wanted_work;

// About how many such instructions C2 makes of a bytecode.
static const uint8_t weights[WORK_KINDS][PM_BYTECODE_KINDS] = {
    [ANY_WORK] = {[PM_BYTECODE_ARITHMETIC] = 1,
                  [PM_BYTECODE_MULTIPLY] = 2,
                  [PM_BYTECODE_DIVIDE] = 8,
                  [PM_BYTECODE_LOAD] = 1,
                  [PM_BYTECODE_STORE] = 2,
                  [PM_BYTECODE_TYPE_CHECK] = 3,
                  [PM_BYTECODE_ALLOCATE] = 10,
                  [PM_BYTECODE_MONITOR] = 24,
                  [PM_BYTECODE_INVOKE] = 1,
                  [PM_BYTECODE_BRANCH] = 2,
                  [PM_BYTECODE_SWITCH] = 4},
    [DIVISION] = {[PM_BYTECODE_DIVIDE] = 8},
    [ATOMIC_ACCESS] = {[PM_BYTECODE_STORE] = 1, [PM_BYTECODE_MONITOR] = 8},
    [STUB_CALL] = {[PM_BYTECODE_DIVIDE] = 1,
                   [PM_BYTECODE_STORE] = 1,
                   [PM_BYTECODE_TYPE_CHECK] = 1,
                   [PM_BYTECODE_ALLOCATE] = 1,
                   [PM_BYTECODE_MONITOR] = 1},
};

// The most that one bytecode accounts for outside loops, with barriers, checks and spills.
static const uint8_t largest[PM_BYTECODE_KINDS] = {
    [PM_BYTECODE_MOVE] = 1,        [PM_BYTECODE_ARITHMETIC] = 3, [PM_BYTECODE_MULTIPLY] = 5,
    [PM_BYTECODE_DIVIDE] = 16,     [PM_BYTECODE_LOAD] = 12,      [PM_BYTECODE_STORE] = 64,
    [PM_BYTECODE_TYPE_CHECK] = 24, [PM_BYTECODE_ALLOCATE] = 64,  [PM_BYTECODE_MONITOR] = 128,
    [PM_BYTECODE_INVOKE] = 16,     [PM_BYTECODE_BRANCH] = 8,     [PM_BYTECODE_GOTO] = 8,
    [PM_BYTECODE_SWITCH] = 64,     [PM_BYTECODE_RETURN] = 8,     [PM_BYTECODE_THROW] = 16,
};

static pm_verdict verdict_of(const pm_positions *positions, uint32_t position) {
    const pm_position *at = pm_position_at(positions, position);
    return (pm_verdict){at->scope, at->bci, false};
}

static pm_verdict undecided(uint32_t scope) {
    return (pm_verdict){scope, PM_BCI_UNKNOWN, true};
}

// Without hints, the instruction's own method may have no record at all.
static pm_verdict without_passage(const pm_evidence *evidence, const pm_gap *gap) {
    bool is_open = gap->before.is_open || gap->after.is_open;
    return undecided(is_open && !evidence->has_hints ? PM_OUTERMOST_SCOPE
                                                     : pm_gap_scope(&evidence->positions, gap));
}

// The work of a passage, by scope.
typedef struct {
    uint32_t own, with_callees;
    uint32_t heaviest; // the weight of one bytecode
    int32_t bci;       // that bytecode
} share;

typedef struct {
    const pm_positions *positions;
    share *shares;
} ballot;

static void vote(ballot *votes, const pm_passage_step *step, uint32_t own, uint32_t hidden) {
    share *of_scope = &votes->shares[step->scope];
    of_scope->own += own;
    if (own > of_scope->heaviest) {
        of_scope->heaviest = own;
        of_scope->bci = (int32_t)step->bytecode->bci;
    }
    for (uint32_t scope = step->scope; scope != 0;
         scope = pm_scope_parent(votes->positions, scope)) {
        votes->shares[scope].with_callees += own + hidden;
    }
}

// A scope's number is above its parent's.
static pm_verdict count_votes(const ballot *votes) {
    uint64_t total = votes->shares[PM_OUTERMOST_SCOPE].with_callees;
    uint32_t certain = PM_OUTERMOST_SCOPE;
    for (uint32_t scope = PM_OUTERMOST_SCOPE; scope < votes->positions->scopes->len; scope++) {
        const share *of_scope = &votes->shares[scope];
        if (of_scope->own * UINT64_C(100) >= total * DECISIVE_SHARE) {
            return (pm_verdict){scope, of_scope->bci, false};
        }
        if (of_scope->with_callees * UINT64_C(100) >= total * CERTAIN_SHARE) {
            certain = scope;
        }
    }
    return undecided(certain);
}

// Whether a loop of the step's method, or of a caller within `top`, runs it.
static bool is_repeated(const pm_positions *positions, const pm_passage_step *step, uint32_t top) {
    const pm_bytecode *bytecode = step->bytecode;
    for (uint32_t scope = step->scope; bytecode->loop_end == 0 && scope != top;) {
        const pm_position *call = pm_position_at(positions, pm_scope_at(positions, scope)->call);
        scope = call->scope;
        const pm_outline *outline = pm_scope_at(positions, scope)->outline;
        if (outline == NULL) {
            return true;
        }
        bytecode = &outline->bytecodes[call->place];
    }
    return bytecode->loop_end != 0;
}

// A passage, as the source of one instruction.
typedef struct {
    const pm_evidence *evidence;
    const pm_gap *gap;
    wanted_work work;
    const pm_passage_step *steps;
    uint32_t count;
    uint32_t top; // the scope that holds all of the steps
} question;

static uint32_t weight_of(const question *asked, const pm_passage_step *step) {
    bool is_possible =
        !asked->gap->is_bare_loop || is_repeated(&asked->evidence->positions, step, asked->top);
    return is_possible ? weights[asked->work][step->bytecode->kind] : 0;
}

// What the hidden callees of a passage answer for.
typedef struct {
    uint32_t weight;     // of each
    bool are_intrinsics; // which count for their callers
} hidden_work;

// Without hints they answer for the instructions that the visible bytecode does not explain. With
// hints an inlined method would have left one, unless C2 has lost them all, as it may in copies.
static hidden_work hidden_work_of(const question *asked, uint32_t visible, uint32_t callees) {
    bool has_hints = asked->evidence->has_hints;
    uint32_t size = asked->gap->size;
    if (asked->work != ANY_WORK) {
        return (hidden_work){weights[DIVISION][PM_BYTECODE_DIVIDE],
                             has_hints && asked->work != DIVISION};
    }
    bool is_unrolled = asked->gap->is_in_loop || asked->gap->is_bare_loop;
    bool is_explained = size <= UNEXPLAINED_FACTOR * visible + SHORT_GAP ||
                        (is_unrolled && !asked->evidence->has_false_hints && visible > 0);
    if (has_hints && is_explained) {
        return (hidden_work){0, true};
    }
    return (hidden_work){MAX(SMALLEST_CALLEE, (size - MIN(size, visible)) / MAX(callees, 1)),
                         false};
}

// False when nothing in the passage does such work.
static bool weigh(const question *asked, pm_verdict *verdict) {
    uint32_t visible = 0;
    uint32_t callees = 0;
    bool has_slow_path = false;
    for (uint32_t i = 0; i < asked->count; i++) {
        visible += weight_of(asked, &asked->steps[i]);
        callees += asked->steps[i].hides_callee;
        has_slow_path |= asked->steps[i].has_slow_path && asked->work == STUB_CALL;
    }
    hidden_work work = hidden_work_of(asked, visible, callees);
    if (visible + callees * work.weight == 0) {
        return false;
    }
    const pm_positions *positions = &asked->evidence->positions;
    g_autofree share *shares = g_new0(share, positions->scopes->len);
    ballot votes = {positions, shares};
    for (uint32_t i = 0; i < asked->count; i++) {
        const pm_passage_step *step = &asked->steps[i];
        bool is_suspect = has_slow_path ? step->has_slow_path : step->hides_callee;
        uint32_t hidden = is_suspect ? work.weight : 0;
        uint32_t own = weight_of(asked, step);
        if (work.are_intrinsics || step->has_slow_path) {
            vote(&votes, step, own + hidden, 0);
        } else {
            vote(&votes, step, own, hidden);
        }
    }
    *verdict = count_votes(&votes);
    return true;
}

// C2 puts off arithmetic until its result is needed, which may be past many witnesses.
static bool is_from_elsewhere(const question *asked) {
    uint32_t most = SHORT_GAP;
    for (uint32_t i = 0; i < asked->count; i++) {
        const pm_passage_step *step = &asked->steps[i];
        if (step->hides_callee || step->bytecode->loop_end != 0) {
            return false;
        }
        most += largest[step->bytecode->kind];
    }
    return asked->gap->size > most && !asked->gap->is_in_loop;
}

static wanted_work work_of(const pm_graph_instruction *instruction) {
    if (instruction->flow == PM_FLOW_CALL) {
        return STUB_CALL;
    }
    if (instruction->work == PM_WORK_DIVIDE) {
        return DIVISION;
    }
    return instruction->work == PM_WORK_ATOMIC ? ATOMIC_ACCESS : ANY_WORK;
}

static pm_verdict by_bytecode(const pm_evidence *evidence, const pm_gap *gap, wanted_work work) {
    if (gap->before.is_open || gap->after.is_open) {
        return without_passage(evidence, gap);
    }
    g_autoptr(GArray) steps = pm_passage_find(&evidence->positions, gap);
    question asked = {evidence, gap, work, (const void *)steps->data, steps->len, 0};
    if (asked.count == 0) {
        return without_passage(evidence, gap);
    }
    if (is_from_elsewhere(&asked)) {
        return undecided(PM_OUTERMOST_SCOPE);
    }
    bool is_one_scope = true;
    for (uint32_t i = 0; i < asked.count; i++) {
        asked.top = pm_scope_common(&evidence->positions, asked.top, asked.steps[i].scope);
        is_one_scope &= asked.steps[i].scope == asked.steps[0].scope;
    }
    pm_verdict verdict = {asked.top, (int32_t)asked.steps[0].bytecode->bci, false};
    return weigh(&asked, &verdict) || is_one_scope ? verdict : undecided(asked.top);
}

// HotSpot's own reading, where it holds: the instructions before a hint prepare its operands, or
// are the inside of one large operation. Returns the position, or 0.
static uint32_t next_in_range(const pm_evidence *evidence, uint32_t instruction,
                              const pm_gap *gap) {
    uint32_t next = instruction;
    while (next + 1 < evidence->graph.instruction_count &&
           evidence->witnesses[next].kind == PM_WITNESS_NONE) {
        next++;
    }
    uint32_t position = evidence->witnesses[next].position;
    bool is_close = next - instruction <= SHORT_GAP && !gap->is_bare_loop;
    if (!is_close && !pm_position_is_large(pm_position_at(&evidence->positions, position))) {
        return 0;
    }
    for (uint32_t i = 0; i < gap->after.count; i++) {
        if (gap->after.witnesses[i].position == position) {
            return position;
        }
    }
    return 0;
}

// The nearest position on a side whose witnesses are all of one scope, or 0.
static uint32_t unanimous(const pm_positions *positions, const pm_gap_side *side) {
    uint32_t nearest = side->count > 0 ? side->witnesses[0].position : 0;
    for (uint32_t i = 1; i < side->count; i++) {
        if (pm_position_at(positions, side->witnesses[i].position)->scope !=
            pm_position_at(positions, nearest)->scope) {
            return 0;
        }
    }
    return nearest;
}

// With hints, the position that the neighbours settle without the bytecode, or 0.
static uint32_t by_neighbours(const pm_evidence *evidence, uint32_t instruction, const pm_gap *gap,
                              wanted_work work) {
    const pm_positions *positions = &evidence->positions;
    uint32_t before = unanimous(positions, &gap->before);
    uint32_t after = unanimous(positions, &gap->after);
    if (after != 0 &&
        pm_position_at(positions, before)->scope == pm_position_at(positions, after)->scope &&
        (gap->size <= SHORT_GAP || work == STUB_CALL)) {
        return after;
    }
    if (work == STUB_CALL) {
        return 0;
    }
    uint32_t next = next_in_range(evidence, instruction, gap);
    if (next != 0 || gap->size > SHORT_GAP || gap->is_bare_loop) {
        return next;
    }
    return after != 0 ? after : before;
}

pm_verdict pm_verdict_at(const pm_evidence *evidence, uint32_t instruction) {
    uint32_t position = evidence->witnesses[instruction].position;
    if (position != 0) {
        return verdict_of(&evidence->positions, position);
    }
    pm_gap gap = pm_gap_around(evidence, instruction);
    wanted_work work = work_of(&evidence->graph.instructions[instruction]);
    position = evidence->has_hints ? by_neighbours(evidence, instruction, &gap, work) : 0;
    return position != 0 ? verdict_of(&evidence->positions, position)
                         : by_bytecode(evidence, &gap, work);
}
