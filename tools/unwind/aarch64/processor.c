#include "unwind/aarch64/exits.h"

#include "base/cursor.h"

// perf, DWARF and struct sigcontext all list the registers in their order, and then sp and pc.
static const uint8_t in_order[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,    13,    14,    15,           16,
    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, PM_FP, PM_LR, PM_SP, PM_LISTED_PC,
};

// HotSpot's uses of registers (assembler_aarch64.hpp).
enum { SENDER_SP = 19, EXPRESSION_SP = 20, BYTECODE = 22 };

// add fp, sp, #N
static bool links_before(const pm_machine_code *code, uint32_t offset) {
    pm_cursor words = pm_cursor_of(code->bytes, MIN(offset, code->size));
    while (pm_cursor_left(&words) > 0) {
        if ((pm_cursor_u32(&words) & 0xffc003ff) == 0x910003fd) {
            return true;
        }
    }
    return false;
}

// mov x8, __NR_rt_sigreturn; svc 0
static bool is_signal_return(const pm_machine_code *code, uint32_t offset) {
    static const uint32_t words[] = {0xd2801168, 0xd4000001};
    return pm_code_has_bytes(code, offset, words, sizeof words) ||
           pm_code_has_bytes(code, offset - sizeof words[0], words, sizeof words) ||
           pm_code_has_bytes(code, offset - sizeof words, words, sizeof words);
}

const pm_processor pm_aarch64 = {
    .arch = PM_ARCH_AARCH64,
    .in_sample = {in_order, G_N_ELEMENTS(in_order)},
    .in_dwarf = {in_order, PM_REGISTERS},
    .in_signal = {in_order, G_N_ELEMENTS(in_order)},
    .signal_offset = 128 + 176 + PM_WORD, // siginfo, the head of ucontext, and the fault's address
    .preserved = {SENDER_SP, EXPRESSION_SP, BYTECODE},
    .lost_in_calls = 1U << 0 | 1U << PM_LR,
    .at_entry = {.kind = PM_RULE_RETURN,
                 .pc = {.base = PM_LR},
                 .sp = {.base = PM_SP},
                 .fp = {.base = PM_FP},
                 .method = {.base = PM_NO_REGISTER}},
    .has_link_register = true,
    // frame_aarch64.hpp. A frame has its room before its slots are filled, so none is pushed.
    .interpreter = {BYTECODE, -9 * PM_WORD, PM_NO_REGISTER, PM_NO_REGISTER, true},
    .leave_stub = pm_aarch64_leave_stub,
    .leave_interpreter = pm_aarch64_leave_interpreter,
    .enter_interpreted = pm_aarch64_enter_interpreted,
    .links_before = links_before,
    .is_signal_return = is_signal_return,
};
