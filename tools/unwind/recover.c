// Native frames whose registers are partly unknown. Of a blocked thread, /proc gives only pc and
// sp; and a frame in code that cannot be read, such as another machine's vDSO, loses sp.
#include "unwind/walker.h"

enum {
    MAX_ROWS = 64,            // of a function's unwind table
    MAX_PROLOGUE = 48,        // instructions
    MAX_PUSHED = 4 * PM_WORD, // a call's arguments
};

static bool is_return_address(pm_walker *walker, uint64_t slot) {
    uint64_t pc = 0;
    return pm_stack_view_read(&walker->stack, slot, &pc) &&
           pm_sites_find(walker->sites, walker->target, pc & walker->address_mask, false)->kind !=
               PM_SITE_INVALID;
}

// The file offset at which the function around `offset` starts to find its frame through fp.
static bool find_link(pm_cfi *cfi, uint64_t offset, uint64_t *link) {
    for (int i = 0; i < MAX_ROWS; i++) {
        pm_cfi_span span;
        pm_rule rule = pm_cfi_rule(cfi, offset, &span);
        if (rule.kind != PM_RULE_RETURN) {
            return false;
        }
        if (pm_value_equal(rule.fp, pm_value_at(PM_SP, 0))) {
            *link = span.end;
            return true;
        }
        offset = span.start - 1;
    }
    return false;
}

// How far the rest of a prologue lowers sp, from `at` up to `until` at most; negative when unknown.
static int64_t measure_prologue(const pm_machine_code *code, uint32_t at, uint64_t until) {
    pm_machine machine;
    pm_machine_init(&machine);
    pm_followed next;
    for (int i = 0; i < MAX_PROLOGUE && at < until &&
                    pm_disasm_decode_effects(code, at, &next.is, &next.effects) &&
                    next.is.flow == PM_FLOW_NEXT;
         i++, at += next.is.length) {
        pm_machine_run(&machine, &next.effects);
    }
    pm_value sp = machine.registers[PM_SP];
    return sp.base == PM_SP && sp.loads == 0 ? -(int64_t)sp.offsets[0] : -1;
}

// A function that finds its frame through fp usually keeps sp at a fixed distance from it.
static bool recover_fp(pm_walker *walker) {
    const pm_site site = walker->at.site;
    pm_cfi *cfi = pm_sites_cfi(walker->sites, site.module);
    uint64_t link = 0;
    uint32_t at = 0;
    if (!find_link(cfi, site.offset - (walker->at.is_top ? 0 : 1), &link)) {
        return false;
    }
    pm_facts code = pm_cfi_code(cfi, link, &at);
    int64_t size = measure_prologue(&code.code, at, at + (site.offset - link));
    pm_registers *registers = &walker->at.registers;
    for (int64_t pushed = 0; size >= 0 && pushed <= MAX_PUSHED; pushed += PM_WORD) {
        uint64_t fp = registers->values[PM_SP] + (uint64_t)(size + pushed);
        if (fp % PM_FRAME_RECORD == 0 && is_return_address(walker, fp + PM_WORD)) {
            registers->values[PM_FP] = fp;
            registers->known |= 1U << PM_FP;
            return true;
        }
    }
    return false;
}

bool pm_walker_recover_registers(pm_walker *walker, const pm_rule *rule) {
    pm_registers *registers = &walker->at.registers;
    bool has_sp = pm_registers_have(registers, PM_SP);
    bool has_fp = pm_registers_have(registers, PM_FP);
    if (has_sp && !has_fp && rule->pc.base == PM_FP) {
        return recover_fp(walker);
    }
    bool has_record = rule->fp.base == PM_SP && rule->fp.loads == 1;
    if (has_sp || !has_fp || !has_record || !walker->processor->has_link_register) {
        return false;
    }
    uint64_t sp = registers->values[PM_FP] - (uint64_t)(int64_t)rule->fp.offsets[0];
    if (sp + PM_WORD < registers->values[PM_SP]) {
        return false;
    }
    registers->values[PM_SP] = sp;
    registers->known |= 1U << PM_SP;
    return true;
}

pm_walk_state pm_walker_skip_leaf(pm_walker *walker) {
    pm_registers *registers = &walker->at.registers;
    // Without lr, the leaf's caller stays unknown. Its record is at the bottom of its frame.
    bool has_lr = pm_registers_have(registers, PM_LR);
    uint64_t record = registers->values[has_lr ? PM_FP : PM_SP];
    uint64_t pc = 0;
    if (!pm_stack_view_read(&walker->stack, record + PM_WORD, &pc)) {
        return pm_walker_failure(walker);
    }
    bool has_own_record = ((pc ^ registers->values[PM_LR]) & walker->address_mask) == 0;
    if (!has_lr || has_own_record) {
        pm_stack_view_read(&walker->stack, record, &registers->values[PM_FP]);
    } else {
        pc = registers->values[PM_LR];
    }
    const pm_module *module = walker->at.site.module;
    registers->known = 1U << PM_FP;
    pm_walk_state state = pm_walker_arrive(walker, pc);
    // After a call, lr points into the leaf itself.
    bool is_stale = has_lr && walker->at.site.module == module;
    return is_stale ? PM_WALK_LOST : state;
}
