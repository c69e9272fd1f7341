#include "unwind/aarch64/exits.h"

#include "base/cursor.h"

// The interpreter is entered with the Method in x12, and the caller's sp in x19; before JDK 20, in
// x13.
enum { METHOD = 12, OLD_SENDER_SP = 13, SENDER_SP = 19 };

static uint8_t sender_sp_of_adapter(const pm_machine_code *code) {
    static const uint32_t sets_it = 0x910003e0 | SENDER_SP; // mov x19, sp
    return memmem(code->bytes, code->size, &sets_it, sizeof sets_it) != NULL ? SENDER_SP
                                                                             : OLD_SENDER_SP;
}

// A jump to a distant fixed place goes through a register, whose value the model does not compute.
static bool has_fixed_target(const pm_machine *machine, const pm_followed *jump) {
    uint8_t through = jump->effects.through;
    return through >= PM_REGISTERS || machine->registers[through].base == PM_NO_REGISTER;
}

// Exception stubs replace the return address with the handler's, or load it into another register.
// The word beside the saved fp has one or the other, and either is in the caller.
static pm_rule with_saved_return_address(pm_rule rule) {
    if (pm_is_at_hand(&pm_aarch64, rule.pc)) {
        return rule;
    }
    if (rule.fp.loads == 1) {
        rule.pc = pm_value_at(rule.fp.base, rule.fp.offsets[0] + PM_WORD);
    } else if (pm_value_equal(rule.fp, pm_aarch64.at_entry.fp) &&
               pm_value_equal(rule.sp, pm_aarch64.at_entry.sp)) {
        rule.pc = pm_aarch64.at_entry.pc; // it has not been saved yet
    }
    return rule;
}

pm_exit pm_aarch64_leave_stub(const pm_facts *code, const pm_machine *machine,
                              const pm_followed *exit) {
    static const uint32_t enter[] = {0xa9bf7bfd, 0x910003fd}; // stp fp, lr, [sp, #-16]!; mov fp, sp
    pm_rule rule = pm_aarch64.at_entry;
    if (exit->is.flow == PM_FLOW_RETURN) {
        rule.pc = pm_value_of(exit->effects.through, 0);
        return (pm_exit){with_saved_return_address(pm_machine_restate(machine, rule)),
                         PM_RANK_CERTAIN};
    }
    bool is_fixed = has_fixed_target(machine, exit);
    if (code->kind == PM_FACTS_ADAPTER && !is_fixed) {
        rule.sp = pm_value_of(sender_sp_of_adapter(&code->code), 0);
    } else if (exit->is.is_direct && machine->registers[PM_FP].loads == 0 &&
               pm_code_has_bytes(&code->code, 0, enter, sizeof enter)) {
        // Array copies hand their frame on to one another.
        rule = pm_rule_of_frame(PM_FP, PM_FRAME_RECORD, true);
    }
    rule.kind = PM_RULE_JUMP;
    return (pm_exit){with_saved_return_address(pm_machine_restate(machine, rule)),
                     is_fixed ? PM_RANK_DIRECT_JUMP : PM_RANK_INDIRECT_JUMP};
}

// The interpreter goes on to the next bytecode through a table, and returns with `ret`. Its other
// jumps lead to callees and handlers with or without a frame, so they show nothing.
pm_exit pm_aarch64_leave_interpreter(const pm_machine *machine, const pm_followed *exit) {
    if (exit->is.flow != PM_FLOW_RETURN) {
        bool is_dispatch = !exit->is.is_direct && exit->effects.through == machine->looked_up;
        return (pm_exit){pm_machine_restate(machine, pm_rule_of_interpreted()),
                         is_dispatch ? PM_RANK_CERTAIN : PM_RANK_NONE};
    }
    pm_rule rule = pm_machine_restate(machine, pm_aarch64.at_entry);
    rule.kind = PM_RULE_JUMP;
    // If the frame was removed on the way here, it was whole at the start.
    bool was_whole = rule.fp.base == PM_FP && rule.fp.loads > 0;
    return (pm_exit){was_whole ? pm_rule_of_interpreted() : rule, PM_RANK_CERTAIN};
}

// generate_fixed_frame points fp at the new frame, and last stores the caller's sp in it:
// stp xzr, sender_sp, [sp, #64].
pm_rule pm_aarch64_enter_interpreted(const pm_machine_code *code, uint32_t offset) {
    pm_cursor bytes = pm_cursor_of(code->bytes, code->size);
    pm_cursor_take(&bytes, offset);
    uint32_t word = pm_cursor_u32(&bytes);
    uint8_t source = word >> 10 & 31;
    if ((word & 0xffff83ff) != 0xa90403ff || (source != SENDER_SP && source != OLD_SENDER_SP)) {
        return (pm_rule){0};
    }
    pm_rule rule = pm_rule_of_frame(PM_FP, PM_FRAME_RECORD, true);
    rule.kind = PM_RULE_ENTERING;
    rule.sp = pm_value_of(source, 0);
    rule.method = pm_value_of(METHOD, 0);
    return rule;
}
