// The kernel follows rbp blindly. These say, for each address that it reports, whether the next one
// is really its caller.
#include "unwind/unwinder.h"

#include <string.h>

static pm_link link_of_rule(const pm_rule *rule) {
    if (pm_value_equal(rule->pc, pm_value_at(PM_RBP, PM_WORD))) {
        return PM_LINK_OWN;
    }
    return pm_value_equal(rule->fp, pm_value_of(PM_RBP, 0)) ? PM_LINK_CALLERS : PM_LINK_BROKEN;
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

// Of the stubs that save rbp and pop it again, some point it at their frame and some leave it.
static bool has_linked(const pm_facts *facts, uint32_t offset) {
    const size_t length = strlen(PM_MOV_RBP_RSP);
    size_t before = MIN(offset, facts->size);
    bool links_next = memmem(facts->bytes + before, MIN(length, facts->size - before),
                             PM_MOV_RBP_RSP, length) != NULL;
    return !links_next && memmem(facts->bytes, before, PM_MOV_RBP_RSP, length) != NULL;
}

static pm_link link_of_stub(pm_unwinder *unwinder, const pm_facts *facts, uint32_t offset,
                            bool leaf) {
    pm_rule rule = pm_sites_stub_rule(&unwinder->sites, facts, leaf ? offset : offset + 1, leaf);
    if (rule.kind == PM_RULE_INTERPRETED) {
        return rule.fp.loads == 0 ? PM_LINK_OWN : PM_LINK_BROKEN;
    }
    if (rule.kind == PM_RULE_NONE) {
        return PM_LINK_UNSURE;
    }
    if (rule.pc.loads == 2 && rule.pc.offsets[1] == PM_WORD) {
        return PM_LINK_OWN; // rbp is reloaded with all the other registers, and then used to leave
    }
    bool pops = rule.fp.base == PM_RSP && rule.fp.loads == 1 &&
                pm_value_equal(rule.pc, pm_value_at(PM_RSP, rule.fp.offsets[0] + PM_WORD));
    if (pops) {
        return has_linked(facts, offset) ? PM_LINK_OWN : PM_LINK_CALLERS;
    }
    return link_of_rule(&rule);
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
    return facts.kind == 0 || facts.kind == PM_FACTS_INTERPRETER ||
           pm_call_before(&facts, offset + 1) != PM_CALL_NONE;
}

pm_link pm_link_of_code(pm_unwinder *unwinder, const pm_jit *jit, const pm_code *code,
                        uint32_t offset, bool leaf) {
    const pm_jit_identity *identity = pm_jit_get_identity(jit);
    pm_facts facts = pm_facts_at(code, offset);
    if (facts.kind == 0) {
        return link_without_facts(identity, code);
    }
    if (!leaf && !pm_is_call_in_code(code, offset)) {
        return PM_LINK_BROKEN;
    }
    pm_link link = facts.kind == PM_FACTS_METHOD ? link_of_method(&facts, leaf)
                                                 : link_of_stub(unwinder, &facts, offset, leaf);
    // A compiled caller without a frame pointer may hold anything in rbp.
    return link == PM_LINK_OWN || identity->frame_pointers ? link : PM_LINK_BROKEN;
}

bool pm_is_virtual_gap(const pm_code *code) {
    return code->name != NULL && (strstr(code->name, "return barrier") != NULL ||
                                  strstr(code->name, "returnBarrier") != NULL);
}

bool pm_is_virtual_entry(pm_jit *jit, const pm_code *code) {
    if (code->kind != PM_CODE_METHOD || code->tier != 0) {
        return false;
    }
    size_t count = 0;
    const pm_method *method = pm_jit_frames(jit, code, 0, &count)->method;
    const char *name = pm_method_name(jit, method, false);
    return strcmp(name, "jdk.internal.vm.Continuation.enterSpecial") == 0;
}

pm_link pm_link_of_native(pm_unwinder *unwinder, pm_module *module, uint64_t offset) {
    pm_cfi *cfi = pm_sites_cfi(&unwinder->sites, module);
    uint64_t next = 0;
    pm_rule rule = pm_cfi_rule(cfi, offset, &next);
    if (rule.kind == PM_RULE_SIGNAL) {
        return PM_LINK_CALLERS; // rbp is the interrupted code's
    }
    if (rule.kind != PM_RULE_RETURN) {
        return rule.kind == PM_RULE_ROOT ? PM_LINK_BROKEN : PM_LINK_OWN;
    }
    if (rule.sp.base == PM_RBP) {
        return PM_LINK_OWN;
    }
    // Between `push rbp` and `mov rbp, rsp`, the register is saved but not yet changed.
    if (pm_value_equal(rule.fp, pm_value_at(PM_RSP, 0)) &&
        pm_cfi_rule(cfi, next, NULL).sp.base == PM_RBP) {
        return PM_LINK_CALLERS;
    }
    return link_of_rule(&rule);
}

static bool is_c_library(const pm_module *module) {
    static const char *const names[] = {"/libc.so", "/libc-", "/libpthread", "/ld-musl-"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strstr(pm_module_path(module), names[i]) != NULL) {
            return true;
        }
    }
    return false;
}

// A stripped C library has no name for the functions that start a thread or a program. They are the
// ones that call through a pointer and never return, so that no epilogue follows the call.
static bool calls_and_never_returns(pm_cfi *cfi, uint64_t offset) {
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, offset + 1, &at);
    if (pm_call_before(&code, at) != PM_CALL_INDIRECT) {
        return false;
    }
    uint64_t next = 0;
    pm_rule here = pm_cfi_rule(cfi, offset, &next);
    pm_rule after = pm_cfi_rule(cfi, next, NULL);
    code = pm_cfi_code(cfi, next, &at);
    enum { RET = 0xc3 };
    return here.kind == PM_RULE_RETURN && at < code.size && code.bytes[at] != RET &&
           (after.kind == PM_RULE_NONE || pm_value_equal(after.sp, pm_value_of(PM_RSP, PM_WORD)));
}

bool pm_is_thread_root(pm_unwinder *unwinder, pm_module *module, uint64_t offset) {
    static const char *const starters[] = {"start_thread",           "start",
                                           "__libc_start_call_main", "__libc_start_main",
                                           "libc_start_main_stage2", NULL};
    pm_cfi *cfi = pm_sites_cfi(&unwinder->sites, module);
    if (pm_cfi_rule(cfi, offset, NULL).kind == PM_RULE_ROOT) {
        return true;
    }
    if (!is_c_library(module)) {
        return false;
    }
    const char *name = pm_module_symbol(module, offset);
    return name != NULL ? g_strv_contains(starters, name) : calls_and_never_returns(cfi, offset);
}
