#include "unwind/x86_64/exits.h"

static bool has_bytes(const pm_machine_code *code, uint32_t offset, const char *expected) {
    return pm_code_has_bytes(code, offset, expected, strlen(expected));
}

// Exception stubs pop the return address: into rdx for the handler, or, having replaced it with the
// handler's, to jump there. Either is in the caller.
static pm_rule rule_after_pop(const pm_machine *machine) {
    pm_rule rule = pm_machine_restate(machine, pm_rule_of_frame(PM_SP, 0, false));
    if (!pm_is_at_hand(&pm_x86_64, rule.pc)) {
        rule.pc = pm_value_load(pm_value_plus(rule.sp, -PM_WORD));
    }
    return rule;
}

static pm_rule rule_at_jump(const pm_facts *code, const pm_machine *machine,
                            const pm_followed *jump) {
    bool is_direct = jump->is.is_direct;
    pm_rule rule = pm_x86_64.at_entry;
    if (code->kind == PM_FACTS_ADAPTER) {
        // The interpreter is entered with the caller's own sp in r13.
        rule.sp = is_direct ? rule.sp : pm_value_of(PM_R13, 0);
    } else if (machine->popped == PM_RDX ||
               (machine->popped != PM_NO_REGISTER && machine->popped == jump->effects.through)) {
        return rule_after_pop(machine);
    } else if (is_direct && machine->registers[PM_FP].loads == 0 &&
               has_bytes(&code->code, 0, PM_PUSH_RBP PM_MOV_RBP_RSP)) {
        // Array copies hand their frame on to one another.
        rule = pm_rule_of_frame(PM_FP, PM_FRAME_RECORD, true);
    }
    return pm_machine_restate(machine, rule);
}

pm_exit pm_x86_64_leave_stub(const pm_facts *code, const pm_machine *machine,
                             const pm_followed *exit) {
    if (exit->is.flow == PM_FLOW_RETURN) {
        return (pm_exit){pm_machine_restate(machine, pm_x86_64.at_entry), PM_RANK_CERTAIN};
    }
    pm_rule rule = rule_at_jump(code, machine, exit);
    rule.kind = PM_RULE_JUMP;
    return (pm_exit){rule, exit->is.is_direct ? PM_RANK_DIRECT_JUMP : PM_RANK_INDIRECT_JUMP};
}

// The interpreter goes on to the next bytecode, or to a callee, by a jump through memory. Its `ret`
// ends a local subroutine, and it returns from a method by a jump through a register.
pm_exit pm_x86_64_leave_interpreter(const pm_machine *machine, const pm_followed *exit) {
    if (exit->is.is_direct) {
        return (pm_exit){0};
    }
    pm_rule rule = pm_rule_of_interpreted();
    bool is_jump = exit->is.flow == PM_FLOW_JUMP;
    bool kept_frame = pm_value_equal(machine->registers[PM_FP], rule.fp);
    if (is_jump && !kept_frame && !exit->effects.is_indexed) {
        // The frame was removed on the way here, so it was whole at the start.
        return (pm_exit){rule, PM_RANK_CERTAIN};
    }
    if (is_jump && exit->effects.through != PM_NO_REGISTER) {
        rule.kind = PM_RULE_JUMP;
        rule.pc = pm_value_of(exit->effects.through, 0);
        rule.sp = pm_value_of(PM_SP, 0);
    }
    return (pm_exit){pm_machine_restate(machine, rule), PM_RANK_CERTAIN};
}

// `mov rbp, rsp; push r13` begins an interpreted frame (generate_fixed_frame), with the Method in
// rbx and the caller's sp in r13.
pm_rule pm_x86_64_enter_interpreted(const pm_machine_code *code, uint32_t offset) {
    if (!has_bytes(code, offset, PM_MOV_RBP_RSP "\x41\x55")) {
        return (pm_rule){0};
    }
    pm_rule rule = pm_rule_of_frame(PM_SP, PM_FRAME_RECORD, true);
    rule.kind = PM_RULE_ENTERING;
    rule.sp = pm_value_of(PM_R13, 0);
    rule.method = pm_value_of(PM_RBX, 0);
    return rule;
}
