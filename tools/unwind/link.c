// The kernel follows the frame pointer blindly. These say, for each address that it reports,
// whether the next one is really its caller.
#include "unwind/unwinder.h"

// With a link register, PM_LINK_CALLERS also promises that it holds the address which is skipped.
static pm_link skipping(const pm_processor *processor, pm_value return_address) {
    bool is_elsewhere =
        processor->has_link_register && !pm_value_equal(return_address, processor->at_entry.pc);
    return is_elsewhere ? PM_LINK_UNSURE : PM_LINK_CALLERS;
}

static pm_link link_of_rule(const pm_processor *processor, const pm_rule *rule) {
    if (pm_value_equal(rule->pc, pm_value_at(PM_FP, PM_WORD))) {
        return PM_LINK_OWN;
    }
    return pm_value_equal(rule->fp, pm_value_of(PM_FP, 0)) ? skipping(processor, rule->pc)
                                                           : PM_LINK_BROKEN;
}

static pm_link link_of_method(const pm_facts *facts, bool leaf) {
    if (!facts->links) {
        return PM_LINK_BROKEN;
    }
    switch (leaf ? facts->phase : PM_PHASE_BODY) {
    case PM_PHASE_BODY:
    case PM_PHASE_LINKED:
    case PM_PHASE_CALLING:
        return PM_LINK_OWN;
    case PM_PHASE_LINKING:
        return PM_LINK_BROKEN;
    case PM_PHASE_UNKNOWN:
        return PM_LINK_UNSURE;
    default:
        return PM_LINK_CALLERS;
    }
}

// Whether the caller's frame pointer and the return address lie side by side on the stack.
static bool has_saved_record(const pm_rule *rule) {
    return rule->fp.base == PM_SP && rule->fp.loads == 1 &&
           pm_value_equal(rule->pc, pm_value_at(PM_SP, rule->fp.offsets[0] + PM_WORD));
}

// Whether one of the next `count` instructions points the frame pointer at the stack.
static bool links_soon(const pm_machine_code *code, uint32_t offset, int count) {
    pm_followed next;
    for (; count > 0 && pm_disasm_decode_effects(code, offset, &next.is, &next.effects) &&
           next.is.flow == PM_FLOW_NEXT;
         count--, offset += next.is.length) {
        const pm_move *move = next.effects.moves;
        if (next.effects.move_count == 1 && move->kind == PM_MOVE_ADD && move->operand == PM_FP &&
            move->base == PM_SP) {
            return true;
        }
    }
    return false;
}

static pm_link link_of_stub(pm_sites *sites, const pm_facts *facts, uint32_t offset, bool leaf) {
    const pm_processor *processor = facts->processor;
    uint32_t next = leaf ? offset : offset + 1;
    pm_rule rule = pm_sites_stub_rule(sites, facts, next, leaf);
    if (rule.kind == PM_RULE_INTERPRETED) {
        return rule.fp.loads == 0 ? PM_LINK_OWN : PM_LINK_BROKEN;
    }
    if (rule.kind == PM_RULE_NONE) {
        return PM_LINK_UNSURE;
    }
    if (rule.pc.loads == 2 && rule.pc.offsets[1] == PM_WORD) {
        return PM_LINK_OWN; // fp is reloaded with all the other registers, and then used to leave
    }
    if (!has_saved_record(&rule)) {
        return link_of_rule(processor, &rule);
    }
    // Of the stubs that save fp and pop it again, some point it at their frame and some leave it.
    if (links_soon(&facts->code, next, 1)) {
        return PM_LINK_CALLERS;
    }
    return processor->links_before(&facts->code, offset) ? PM_LINK_OWN
                                                         : skipping(processor, rule.pc);
}

static pm_link link_without_facts(const pm_jit_identity *identity, const pm_code *code) {
    if (code->kind == PM_CODE_METHOD && identity->source == PM_JIT_JOURNAL &&
        !identity->frame_pointers) {
        return PM_LINK_BROKEN;
    }
    bool is_frameless = code->kind == PM_CODE_STUB && (g_str_has_prefix(code->name, "vtable") ||
                                                       g_str_has_prefix(code->name, "itable"));
    return is_frameless ? PM_LINK_CALLERS : PM_LINK_OWN;
}

bool pm_is_call_in_code(const pm_code *code, uint32_t offset) {
    pm_facts facts = pm_facts_at(code, offset + 1);
    if (facts.kind == PM_FACTS_METHOD) {
        return facts.phase == PM_PHASE_BODY;
    }
    pm_instruction call;
    return facts.kind == 0 || facts.kind == PM_FACTS_INTERPRETER || pm_is_virtual_gap(code) ||
           pm_disasm_call_before(&facts.code, offset + 1, &call);
}

pm_link pm_link_of_code(pm_unwinder *unwinder, const pm_jit *jit, const pm_code *code,
                        uint32_t offset, bool leaf) {
    const pm_jit_identity *identity = pm_jit_get_identity(jit);
    pm_facts facts = pm_facts_at(code, offset);
    if (facts.kind == 0) {
        return link_without_facts(identity, code);
    }
    // The outermost thawed frame is linked to the one that entered the virtual thread.
    if (pm_is_virtual_gap(code)) {
        return identity->frame_pointers && !leaf ? PM_LINK_OWN : PM_LINK_BROKEN;
    }
    if (!leaf && !pm_is_call_in_code(code, offset)) {
        return PM_LINK_BROKEN;
    }
    pm_link link = facts.kind == PM_FACTS_METHOD
                       ? link_of_method(&facts, leaf)
                       : link_of_stub(pm_unwinder_sites(unwinder, jit), &facts, offset, leaf);
    // A compiled caller without a frame pointer may hold anything in its register.
    return link == PM_LINK_OWN || identity->frame_pointers ? link : PM_LINK_BROKEN;
}

// The tables of such code count from sp even when it has a frame pointer, and its stubs have none.
static pm_link link_with_link_register(pm_cfi *cfi, uint64_t offset, pm_rule rule) {
    enum { SCHEDULED_AMONG = 12 }; // instructions that a compiler may put before the link
    const uint64_t alignment = 4;
    offset -= offset % alignment;
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, offset, &at);
    if (rule.kind == PM_RULE_NONE) {
        rule = pm_cfi_follow(cfi, offset);
    }
    if (rule.kind == PM_RULE_NONE || rule.kind == PM_RULE_SIGNAL) {
        return PM_LINK_UNSURE;
    }
    if (has_saved_record(&rule)) {
        return links_soon(&code.code, at, SCHEDULED_AMONG) ? PM_LINK_CALLERS : PM_LINK_OWN;
    }
    return rule.sp.base == PM_FP ? PM_LINK_OWN : link_of_rule(code.processor, &rule);
}

pm_link pm_link_of_native(pm_unwinder *unwinder, pm_module *module, uint64_t offset) {
    pm_cfi *cfi = pm_unwinder_cfi(unwinder, module);
    const pm_processor *processor = pm_cfi_processor(cfi);
    pm_cfi_span span;
    pm_rule rule = pm_cfi_rule(cfi, offset, &span);
    if (rule.kind == PM_RULE_ROOT) {
        return PM_LINK_BROKEN;
    }
    if (processor == NULL) {
        return PM_LINK_OWN;
    }
    if (processor->has_link_register) {
        return link_with_link_register(cfi, offset, rule);
    }
    if (rule.kind == PM_RULE_SIGNAL) {
        return PM_LINK_CALLERS; // fp is the interrupted code's
    }
    if (rule.kind != PM_RULE_RETURN || rule.sp.base == PM_FP) {
        return PM_LINK_OWN;
    }
    // Between `push rbp` and `mov rbp, rsp`, the register is saved but not yet changed.
    if (pm_value_equal(rule.fp, pm_value_at(PM_SP, 0)) &&
        pm_cfi_rule(cfi, span.end, NULL).sp.base == PM_FP) {
        return PM_LINK_CALLERS;
    }
    return link_of_rule(processor, &rule);
}
