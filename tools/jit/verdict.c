#include "jit/verdict.h"

#include "jit/passage.h"
#include "perfmap/journal.h"

enum {
    // With hints, this many instructions without one are the operands and spills of a neighbour.
    SHORT_GAP = 12,
    // The shares of a passage's work, in percent, for which a scope is named by itself, and for
    // which it is shown as certain with all that is inlined into it.
    DECISIVE_SHARE = 80,
    CERTAIN_SHARE = 95,
    // The least that a hidden callee is taken to have, in instructions.
    SMALLEST_CALLEE = 2,
    // With hints, a hidden callee is suspected when the code is this many times the bytecode's
    // work.
    UNEXPLAINED_FACTOR = 4,
    CROSSING_LIMIT = 3, // ways through a gap that are tried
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
         scope = pm_positions_parent(votes->positions, scope)) {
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
        const pm_position *call =
            pm_position_at(positions, pm_positions_scope(positions, scope)->call);
        scope = call->scope;
        const pm_outline *outline = pm_positions_scope(positions, scope)->outline;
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
    const pm_crossing *crossing;
    wanted_work work;
    const pm_passage_step *steps;
    uint32_t count;
    uint32_t top; // the scope that holds all of the steps
} question;

static uint32_t weight_of(const question *asked, const pm_passage_step *step) {
    bool is_possible = !asked->crossing->is_bare_loop ||
                       is_repeated(&asked->evidence->positions, step, asked->top);
    return is_possible ? weights[asked->work][step->bytecode->kind] : 0;
}

// The weight of each hidden callee. Without hints they answer for the instructions that the visible
// bytecode does not explain. With hints an inlined method would have left one, unless C2 has lost
// them all, as it may in copies.
static uint32_t hidden_weight(const question *asked, uint32_t visible, uint32_t callees) {
    if (asked->work != ANY_WORK) {
        return weights[DIVISION][PM_BYTECODE_DIVIDE];
    }
    uint32_t size = asked->crossing->size;
    bool is_unrolled = asked->crossing->is_in_loop || asked->crossing->is_bare_loop;
    bool is_explained = size <= UNEXPLAINED_FACTOR * visible + SHORT_GAP ||
                        (is_unrolled && !asked->evidence->has_false_hints && visible > 0);
    if (asked->evidence->has_hints && is_explained) {
        return 0;
    }
    return MAX(SMALLEST_CALLEE, (size - MIN(size, visible)) / MAX(callees, 1));
}

// How likely a hidden callee is the source of a stub's call: one with a slow path is an intrinsic,
// and a hint just before the call is of its arguments. Other work may come from any.
typedef enum { NO_SUSPECT, ANY_CALLEE, AFTER_HINT, WITH_SLOW_PATH } suspicion;

static suspicion suspicion_of(const question *asked, const pm_passage_step *step) {
    if (!step->hides_callee || asked->work != STUB_CALL) {
        return step->hides_callee ? ANY_CALLEE : NO_SUSPECT;
    }
    if (step->has_slow_path) {
        return WITH_SLOW_PATH;
    }
    bool is_after_hint =
        asked->evidence->has_hints &&
        step->scope == pm_gap_edge_scope(&asked->evidence->positions, &asked->crossing->before);
    return is_after_hint && step->scope != PM_OUTERMOST_SCOPE ? AFTER_HINT : ANY_CALLEE;
}

// False when nothing in the passage does such work.
static bool weigh(const question *asked, pm_verdict *verdict) {
    uint32_t visible = 0;
    uint32_t callees = 0;
    suspicion highest = ANY_CALLEE;
    for (uint32_t i = 0; i < asked->count; i++) {
        visible += weight_of(asked, &asked->steps[i]);
        callees += asked->steps[i].hides_callee;
        highest = MAX(highest, suspicion_of(asked, &asked->steps[i]));
    }
    uint32_t each = hidden_weight(asked, visible, callees);
    if (visible + callees * each == 0) {
        return false;
    }
    const pm_positions *positions = &asked->evidence->positions;
    g_autofree share *shares = g_new0(share, positions->scopes->len);
    ballot votes = {positions, shares};
    // An intrinsic's code counts for its caller.
    bool are_intrinsics =
        highest > ANY_CALLEE || (asked->evidence->has_hints && asked->work == ATOMIC_ACCESS);
    for (const pm_passage_step *step = asked->steps; step < asked->steps + asked->count; step++) {
        uint32_t hidden = suspicion_of(asked, step) == highest ? each : 0;
        uint32_t own = weight_of(asked, step);
        vote(&votes, step, are_intrinsics ? own + hidden : own, are_intrinsics ? 0 : hidden);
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
    return asked->crossing->size > most && !asked->crossing->is_in_loop;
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

// False when no bytecode leads from the one witness to the other.
static bool by_bytecode(const pm_evidence *evidence, const pm_crossing *crossing, wanted_work work,
                        pm_verdict *verdict) {
    g_autoptr(GArray) steps = pm_passage_find(&evidence->positions, crossing);
    question asked = {evidence, crossing, work, (const void *)steps->data, steps->len, 0};
    if (asked.count == 0) {
        return false;
    }
    bool is_one_scope = true;
    for (uint32_t i = 0; i < asked.count; i++) {
        asked.top = pm_positions_common(&evidence->positions, asked.top, asked.steps[i].scope);
        is_one_scope &= asked.steps[i].scope == asked.steps[0].scope;
    }
    if (is_from_elsewhere(&asked)) {
        *verdict = undecided(PM_OUTERMOST_SCOPE);
    } else if (!weigh(&asked, verdict)) {
        *verdict = is_one_scope
                       ? (pm_verdict){asked.top, (int32_t)asked.steps[0].bytecode->bci, false}
                       : undecided(asked.top);
    }
    return true;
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
        if (gap->after.edges[i].position == position) {
            return position;
        }
    }
    return 0;
}

// With hints, the position that the neighbours settle without the bytecode, or 0. `tightest` is
// null when the gap has no witness on one side.
static uint32_t by_neighbours(const pm_evidence *evidence, uint32_t instruction, const pm_gap *gap,
                              const pm_crossing *tightest) {
    const pm_positions *positions = &evidence->positions;
    bool is_short = tightest != NULL && tightest->size <= SHORT_GAP && !gap->is_bare_loop;
    if (is_short && tightest->after.position != 0 &&
        pm_gap_edge_scope(positions, &tightest->before) ==
            pm_gap_edge_scope(positions, &tightest->after)) {
        return tightest->after.position;
    }
    uint32_t next = next_in_range(evidence, instruction, gap);
    if (next != 0 || !is_short) {
        return next;
    }
    return tightest->after.position != 0 ? tightest->after.position : tightest->before.position;
}

// The same for a stub's call. It can be all that is left of an inlined method, so two hints of the
// outermost method settle nothing unless they name one bytecode.
static uint32_t around_stub(const pm_evidence *evidence, const pm_crossing *tightest) {
    if (tightest == NULL) {
        return 0;
    }
    uint32_t scope = pm_gap_edge_scope(&evidence->positions, &tightest->after);
    bool is_one_inlined_scope = scope != PM_OUTERMOST_SCOPE &&
                                scope == pm_gap_edge_scope(&evidence->positions, &tightest->before);
    bool is_one_bytecode = tightest->before.position == tightest->after.position;
    bool is_settled = (is_one_inlined_scope || is_one_bytecode) && tightest->size <= 2 * SHORT_GAP;
    return is_settled ? tightest->after.position : 0;
}

// Where no bytecode leads across, C2 has changed the order, and anything in the method may be here.
static pm_verdict judge_gap(const pm_evidence *evidence, uint32_t instruction) {
    pm_gap gap = pm_gap_around(evidence, instruction);
    pm_crossing crossings[CROSSING_LIMIT];
    uint32_t count = pm_gap_crossings(&evidence->positions, &gap, crossings, CROSSING_LIMIT);
    const pm_crossing *tightest = count > 0 ? crossings : NULL;
    wanted_work work = work_of(&evidence->graph.instructions[instruction]);
    uint32_t position = 0;
    if (evidence->has_hints) {
        position = work == STUB_CALL ? around_stub(evidence, tightest)
                                     : by_neighbours(evidence, instruction, &gap, tightest);
    }
    if (position != 0) {
        return verdict_of(&evidence->positions, position);
    }
    uint32_t scope = count > 0 ? 0 : PM_OUTERMOST_SCOPE;
    for (uint32_t i = 0; i < count; i++) {
        pm_verdict verdict;
        if (by_bytecode(evidence, &crossings[i], work, &verdict)) {
            return verdict;
        }
        scope = pm_positions_common(&evidence->positions, scope, crossings[i].scope);
    }
    return undecided(scope);
}

// Most instructions have a witness, or with hints one just ahead in their block. Else this gives 0.
static uint32_t at_first_sight(const pm_evidence *evidence, uint32_t instruction) {
    const pm_graph_instruction *at = &evidence->graph.instructions[instruction];
    const pm_witness *witness = &evidence->witnesses[instruction];
    if (!evidence->has_hints || at->flow == PM_FLOW_CALL) {
        return witness->position;
    }
    const pm_witness *last = &evidence->witnesses[evidence->graph.blocks[at->block].last];
    for (unsigned i = 0; i < SHORT_GAP && witness->kind == PM_WITNESS_NONE && witness < last; i++) {
        witness++;
    }
    return witness->position;
}

// A test for null has no instruction of its own when any later access can fault in its place.
static bool is_later_access(const pm_evidence *evidence, uint32_t instruction) {
    const pm_witness *witness = &evidence->witnesses[instruction];
    const pm_position *at = pm_position_at(&evidence->positions, witness->position);
    return witness->kind == PM_WITNESS_ACCESS &&
           (at->kind == PM_BYTECODE_BRANCH || (at->kind == PM_BYTECODE_INVOKE && !at->is_called));
}

static pm_verdict judge(const pm_evidence *evidence, uint32_t instruction) {
    uint32_t position = at_first_sight(evidence, instruction);
    if (position == 0) {
        return judge_gap(evidence, instruction);
    }
    pm_verdict verdict = verdict_of(&evidence->positions, position);
    return is_later_access(evidence, instruction) ? undecided(verdict.scope) : verdict;
}

// Nothing is inlined into a method that calls none.
pm_verdict pm_verdict_at(const pm_evidence *evidence, uint32_t instruction) {
    pm_verdict verdict = judge(evidence, instruction);
    const pm_outline *outline = pm_positions_scope(&evidence->positions, verdict.scope)->outline;
    verdict.is_undecided &= outline == NULL || outline->has_calls;
    return verdict;
}
