// Where a thread's stack begins.
#include "unwind/unwinder.h"

static bool is_c_library(const pm_module *module) {
    static const char *const names[] = {"/libc.so", "/libc-", "/libpthread", "/ld-musl-"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strstr(pm_module_path(module), names[i]) != NULL) {
            return true;
        }
    }
    return false;
}

// musl has no unwind tables. Its starters pass the result of their call straight on to an exit.
static bool exits_with_result(pm_cfi *cfi, uint64_t offset) {
    enum { MAX_INSTRUCTIONS = 2 };
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, offset, &at);
    pm_instruction next;
    for (int i = 0; i < MAX_INSTRUCTIONS && pm_disasm_decode(&code.code, at, &next); i++) {
        if (next.flow == PM_FLOW_CALL) {
            return next.is_direct;
        }
        at += next.length;
    }
    return pm_cfi_follow(cfi, offset).kind == PM_RULE_NONE;
}

// A stripped C library has no name for the functions that start a thread or a program. They are the
// ones that call through a pointer and never return, so that no epilogue follows the call.
static bool calls_and_never_returns(pm_cfi *cfi, uint64_t offset) {
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, offset + 1, &at);
    pm_instruction instruction;
    if (!pm_disasm_call_before(&code.code, at, &instruction) || instruction.is_direct) {
        return false;
    }
    pm_cfi_span span;
    pm_rule here = pm_cfi_rule(cfi, offset, &span);
    if (here.kind == PM_RULE_NONE) {
        return exits_with_result(cfi, offset + 1);
    }
    pm_rule after = pm_cfi_rule(cfi, span.end, NULL);
    code = pm_cfi_code(cfi, span.end, &at);
    bool returns =
        pm_disasm_decode(&code.code, at, &instruction) && instruction.flow == PM_FLOW_RETURN;
    return here.kind == PM_RULE_RETURN && at < code.code.size && !returns &&
           (after.kind == PM_RULE_NONE || pm_value_equal(after.sp, code.processor->at_entry.sp));
}

bool pm_is_thread_root(pm_unwinder *unwinder, pm_module *module, uint64_t offset) {
    static const char *const starters[] = {"start_thread",           "start",
                                           "__libc_start_call_main", "__libc_start_main",
                                           "libc_start_main_stage2", NULL};
    pm_cfi *cfi = pm_unwinder_cfi(unwinder, module);
    if (pm_cfi_rule(cfi, offset, NULL).kind == PM_RULE_ROOT) {
        return true;
    }
    if (!is_c_library(module)) {
        return false;
    }
    const char *name = pm_module_symbol(module, offset);
    return name != NULL ? g_strv_contains(starters, name) : calls_and_never_returns(cfi, offset);
}
