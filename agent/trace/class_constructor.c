// The verifier accepts no handler that covers both sides of a constructor's call of super() or
// this(), nor the call itself (HotSpot's ClassVerifier::verify_invoke_init). So each side gets a
// handler of its own, which is sound only when the call is the one way from the first to the
// second.
#include "class_code.h"
#include "class_instruction.h"

static bool is_own_or_super_class(const pm_class *owner, pm_class_text name) {
    return pm_class_text_equal(name, pm_class_pool_class_name(&owner->pool, owner->this_class)) ||
           pm_class_text_equal(name, pm_class_pool_class_name(&owner->pool, owner->super_class));
}

// It is the first call of a constructor of this class or its superclass that no `new` waits for.
static void find_call(pm_class_code *code) {
    const pm_class_pool *pool = &code->owner->pool;
    unsigned waiting = 0;
    for (pm_class_instruction at = {0}; pm_class_instruction_next(&at, code->instructions);) {
        pm_class_reader operands = at.operands;
        uint32_t index = pm_class_read(&operands, 2);
        if (at.opcode == PM_OP_NEW) {
            waiting += is_own_or_super_class(code->owner, pm_class_pool_class_name(pool, index));
        } else if (at.opcode == PM_OP_INVOKESPECIAL &&
                   pm_class_text_is(pm_class_pool_method_name(pool, index), "<init>") &&
                   is_own_or_super_class(code->owner, pm_class_pool_method_class(pool, index))) {
            if (waiting == 0) {
                code->super_call = at.offset;
                code->super_end = at.end;
                return;
            }
            waiting--;
        }
    }
    code->super_call = code->super_end = (uint32_t)code->instructions.left;
}

static bool are_on_one_side(const pm_class_code *code, int64_t first, int64_t second) {
    return (first < code->super_end) == (second < code->super_end);
}

static bool instructions_keep_sides(const pm_class_code *code) {
    for (pm_class_instruction at = {0}; pm_class_instruction_next(&at, code->instructions);) {
        if (at.offset < code->super_call && pm_class_instruction_stores_local_0(&at)) {
            return false;
        }
        for (uint32_t jump = 0; jump < at.jump_count; jump++) {
            if (!are_on_one_side(code, at.offset, pm_class_instruction_jump_target(&at, jump))) {
                return false;
            }
        }
    }
    return true;
}

static bool handlers_keep_sides(const pm_class_code *code) {
    for (pm_class_reader table = code->exceptions; table.left > 0;) {
        int64_t first = pm_class_read(&table, 2);
        int64_t last = (int64_t)pm_class_read(&table, 2) - 1;
        int64_t handler = pm_class_read(&table, 2);
        pm_class_split(&table, 2);
        if (!are_on_one_side(code, first, handler) || !are_on_one_side(code, last, handler)) {
            return false;
        }
    }
    return true;
}

void pm_class_code_find_super_call(pm_class_code *code) {
    if (!pm_class_text_is(code->method->name, "<init>") || code->owner->super_class == 0) {
        return;
    }
    find_call(code);
    if (!instructions_keep_sides(code) || !handlers_keep_sides(code)) {
        pm_class_code_refuse(code, PM_CODE_TANGLED_CONSTRUCTOR);
    }
}
