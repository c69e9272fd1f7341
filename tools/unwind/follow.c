#include "unwind/follow.h"

#include "base/cursor.h"
#include "base/table.h"
#include "unwind/machine.h"

enum { MAX_INSTRUCTIONS = 20000, MAX_BRANCHES = 64 };

typedef struct {
    uint32_t offset;
    pm_machine machine;
} path;

struct pm_follower {
    pm_table known; // the address of an instruction's bytes, to its place in `rules` plus one
    GArray *rules;
    path branches[MAX_BRANCHES];
};

// One depth-first search. No branch is passed twice, which ends loops.
typedef struct {
    pm_follower *follower;
    const pm_facts *code;
    pm_table passed;
    size_t branch_count, instructions;
    pm_rule best;
    int rank; // of `best`
} search;

// How well an exit shows the caller. A jump to a fixed place is often an error path.
enum { RANK_NONE, RANK_DIRECT_JUMP, RANK_INDIRECT_JUMP, RANK_CERTAIN };

typedef struct {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} instruction;

pm_follower *pm_follower_new(void) {
    pm_follower *follower = g_new0(pm_follower, 1);
    follower->rules = g_array_new(FALSE, FALSE, sizeof(pm_rule));
    return follower;
}

void pm_follower_clear(pm_follower *follower) {
    pm_table_clear(&follower->known);
    g_array_set_size(follower->rules, 0);
}

void pm_follower_free(pm_follower *follower) {
    if (follower != NULL) {
        pm_table_clear(&follower->known);
        g_array_unref(follower->rules);
        g_free(follower);
    }
}

static pm_cursor bytes_from(const pm_facts *code, uint32_t offset) {
    pm_cursor cursor = pm_cursor_of(code->bytes, code->size);
    pm_cursor_take(&cursor, offset);
    return cursor;
}

static bool decode(const pm_facts *code, uint32_t offset, instruction *next) {
    pm_cursor bytes = bytes_from(code, offset);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return pm_cursor_left(&bytes) > 0 &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.at, pm_cursor_left(&bytes),
                                               &next->is, next->operands));
}

pm_call pm_call_before(const pm_facts *code, uint32_t offset) {
    static const uint8_t lengths[] = {5, 2, 3, 6, 4, 7}; // without a REX prefix
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        instruction call;
        if (offset >= lengths[i] && decode(code, offset - lengths[i], &call) &&
            call.is.mnemonic == ZYDIS_MNEMONIC_CALL && call.is.length == lengths[i]) {
            return call.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? PM_CALL_DIRECT
                                                                         : PM_CALL_INDIRECT;
        }
    }
    return PM_CALL_NONE;
}

static const pm_rule *known_rule(const search *s, uint32_t offset) {
    uint32_t place = pm_table_get(&s->follower->known, (uintptr_t)s->code->bytes + offset);
    return place != 0 ? &g_array_index(s->follower->rules, pm_rule, place - 1) : NULL;
}

static bool has_bytes(const pm_facts *code, uint32_t offset, const char *expected) {
    pm_cursor cursor = bytes_from(code, offset);
    const uint8_t *bytes = pm_cursor_take(&cursor, strlen(expected));
    return bytes != NULL && memcmp(bytes, expected, strlen(expected)) == 0;
}

// Whether a value is in a register or on the stack. The deoptimiser makes up return addresses from
// the result of a call, and those are not the caller's.
static bool is_at_hand(pm_value value) {
    return value.loads == 0 ? value.base < PM_REGISTERS
                            : value.base == PM_RSP || value.base == PM_RBP ||
                                  memchr(pm_preserved, value.base, PM_PRESERVED) != NULL;
}

static void consider(search *s, pm_rule rule, int rank) {
    if (rank > s->rank && is_at_hand(rule.kind == PM_RULE_INTERPRETED ? rule.fp : rule.pc)) {
        s->best = rule;
        s->rank = rank;
    }
}

// Restates a rule that holds at the end of a path as one for its start.
static pm_rule at_start(const pm_machine *machine, pm_rule rule) {
    rule.pc = pm_machine_evaluate(machine, rule.pc);
    rule.sp = pm_machine_evaluate(machine, rule.sp);
    rule.fp = pm_machine_evaluate(machine, rule.fp);
    rule.method = pm_machine_evaluate(machine, rule.method);
    return rule;
}

static void offer(search *s, const pm_machine *machine, pm_rule rule, int rank) {
    consider(s, at_start(machine, rule), rank);
}

// Exception stubs pop the return address: into rdx for the handler, or, having replaced it with the
// handler's, to jump there. Either is in the caller.
static pm_rule rule_after_pop(const pm_machine *machine) {
    pm_rule rule = at_start(machine, pm_rule_of_frame(PM_RSP, 0, false));
    if (!is_at_hand(rule.pc)) {
        rule.pc = pm_value_load(pm_value_plus(rule.sp, -PM_WORD));
    }
    return rule;
}

static pm_rule rule_at_jump(const search *s, const pm_machine *machine, const instruction *jump) {
    bool is_direct = jump->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    pm_rule rule = pm_rule_of_frame(PM_RSP, PM_WORD, false);
    if (s->code->kind == PM_FACTS_ADAPTER) {
        // The interpreter is entered with the caller's own sp in r13.
        rule.sp = is_direct ? rule.sp : pm_value_of(PM_R13, 0);
    } else if (machine->popped == PM_RDX || (machine->popped != PM_NO_REGISTER &&
                                             machine->popped == pm_register_of(jump->operands))) {
        return rule_after_pop(machine);
    } else if (is_direct && machine->registers[PM_RBP].loads == 0 &&
               has_bytes(s->code, 0, PM_PUSH_RBP PM_MOV_RBP_RSP)) {
        // Array copies hand their frame on to one another.
        rule = pm_rule_of_frame(PM_RBP, 2 * PM_WORD, true);
    }
    return at_start(machine, rule);
}

static void leave_stub(search *s, const pm_machine *machine, const instruction *exit) {
    if (exit->is.mnemonic == ZYDIS_MNEMONIC_RET) {
        offer(s, machine, pm_rule_of_frame(PM_RSP, PM_WORD, false), RANK_CERTAIN);
        return;
    }
    pm_rule rule = rule_at_jump(s, machine, exit);
    rule.kind = PM_RULE_JUMP;
    bool is_direct = exit->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    consider(s, rule, is_direct ? RANK_DIRECT_JUMP : RANK_INDIRECT_JUMP);
}

// The interpreter goes on to the next bytecode, or to a callee, by a jump through memory. Its `ret`
// ends a local subroutine, and it returns from a method by a jump through a register.
static void leave_interpreter(search *s, const pm_machine *machine, const instruction *exit) {
    const ZydisDecodedOperand *target = &exit->operands[0];
    bool is_jump = exit->is.mnemonic == ZYDIS_MNEMONIC_JMP;
    if (is_jump && target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        return;
    }
    pm_rule rule = {.kind = PM_RULE_INTERPRETED, .fp = pm_value_of(PM_RBP, 0)};
    bool is_dispatch = is_jump && target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       target->mem.index != ZYDIS_REGISTER_NONE;
    bool kept_frame = pm_value_equal(machine->registers[PM_RBP], rule.fp);
    if (!kept_frame && !is_dispatch && is_jump) {
        // The frame was removed on the way here, so it was whole at the start.
        consider(s, rule, RANK_CERTAIN);
        return;
    }
    if (is_jump && target->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        rule.kind = PM_RULE_JUMP;
        rule.pc = pm_value_of(pm_register_of(target), 0);
        rule.sp = pm_value_of(PM_RSP, 0);
    }
    offer(s, machine, rule, RANK_CERTAIN);
}

static void leave(search *s, const pm_machine *machine, const instruction *exit) {
    if (s->code->kind == PM_FACTS_INTERPRETER) {
        leave_interpreter(s, machine, exit);
    } else {
        leave_stub(s, machine, exit);
    }
}

// `mov rbp, rsp; push r13` begins an interpreted frame (generate_fixed_frame), with the Method in
// rbx and the caller's sp in r13.
static bool enters_interpreted_frame(search *s, const path *p) {
    if (s->code->kind != PM_FACTS_INTERPRETER ||
        !has_bytes(s->code, p->offset, PM_MOV_RBP_RSP "\x41\x55")) {
        return false;
    }
    pm_rule rule = pm_rule_of_frame(PM_RSP, 2 * PM_WORD, true);
    rule.kind = PM_RULE_ENTERING;
    rule.sp = pm_value_of(PM_R13, 0);
    rule.method = pm_value_of(PM_RBX, 0);
    offer(s, &p->machine, rule, RANK_CERTAIN);
    return true;
}

// Long unrolled stubs would otherwise be followed to their end from each of their instructions.
static bool joins_known_path(search *s, const path *p) {
    const pm_rule *rule = known_rule(s, p->offset);
    if (rule != NULL && rule->kind == PM_RULE_RETURN) {
        offer(s, &p->machine, *rule, RANK_CERTAIN);
    }
    return s->rank == RANK_CERTAIN;
}

// `p` is just past the branch. Returns whether the path goes on.
static bool take_branch(search *s, path *p, const instruction *branch) {
    uint32_t *passed = pm_table_at(&s->passed, p->offset);
    if (*passed != 0) {
        return false;
    }
    *passed = 1;
    bool is_direct = branch->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint64_t target = is_direct ? p->offset + branch->operands[0].imm.value.u : UINT64_MAX;
    bool is_inside = target < s->code->size;
    if (branch->is.meta.category == ZYDIS_CATEGORY_COND_BR) {
        if (is_inside && s->branch_count < MAX_BRANCHES) {
            s->follower->branches[s->branch_count] = *p;
            s->follower->branches[s->branch_count++].offset = (uint32_t)target;
        }
        return true;
    }
    if (is_inside) {
        p->offset = (uint32_t)target;
    } else {
        leave(s, &p->machine, branch);
    }
    return is_inside;
}

static bool advance(search *s, path *p) {
    instruction next;
    if (s->instructions++ >= MAX_INSTRUCTIONS || joins_known_path(s, p) ||
        enters_interpreted_frame(s, p) || !decode(s->code, p->offset, &next)) {
        return false;
    }
    p->offset += next.is.length;
    switch (next.is.mnemonic) {
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
        return false;
    case ZYDIS_MNEMONIC_RET:
        leave(s, &p->machine, &next);
        return false;
    default:
        if (next.is.mnemonic == ZYDIS_MNEMONIC_JMP ||
            next.is.meta.category == ZYDIS_CATEGORY_COND_BR) {
            return take_branch(s, p, &next);
        }
        pm_machine_run(&p->machine, &next.is, next.operands);
        return true;
    }
}

pm_rule pm_follower_rule(pm_follower *follower, const pm_facts *code, uint32_t offset) {
    if (offset >= code->size) {
        return (pm_rule){0};
    }
    search s = {.follower = follower, .code = code, .branch_count = 1};
    const pm_rule *known = known_rule(&s, offset);
    if (known != NULL) {
        return *known;
    }
    follower->branches[0].offset = offset;
    pm_machine_init(&follower->branches[0].machine);
    while (s.branch_count > 0 && s.rank < RANK_CERTAIN) {
        path p = follower->branches[--s.branch_count];
        while (advance(&s, &p)) {
        }
    }
    pm_table_clear(&s.passed);
    g_array_append_val(follower->rules, s.best);
    *pm_table_at(&follower->known, (uintptr_t)code->bytes + offset) = follower->rules->len;
    return s.best;
}
