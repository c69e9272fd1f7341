#include "unwind/x86_64/exits.h"

enum { PC = PM_LISTED_PC, OTHER = PM_LISTED_OTHER };

// enum perf_event_x86_regs in asm/perf_regs.h
static const uint8_t in_sample[] = {
    PM_RAX, PM_RBX, PM_RCX, PM_RDX, PM_RSI, PM_RDI, PM_FP,  PM_SP,  PC,     OTHER,  OTHER,  OTHER,
    OTHER,  OTHER,  OTHER,  OTHER,  PM_R8,  PM_R9,  PM_R10, PM_R11, PM_R12, PM_R13, PM_R14, PM_R15,
};

// From the System V psABI.
static const uint8_t in_dwarf[] = {
    PM_RAX, PM_RDX, PM_RCX, PM_RBX, PM_RSI, PM_RDI, PM_FP,  PM_SP,
    PM_R8,  PM_R9,  PM_R10, PM_R11, PM_R12, PM_R13, PM_R14, PM_R15,
};

// struct sigcontext in asm/sigcontext.h
static const uint8_t in_signal[] = {
    PM_R8,  PM_R9, PM_R10, PM_R11, PM_R12, PM_R13, PM_R14, PM_R15, PM_RDI,
    PM_RSI, PM_FP, PM_RBX, PM_RDX, PM_RAX, PM_RCX, PM_SP,  PC,
};

static bool links_before(const pm_machine_code *code, uint32_t offset) {
    return memmem(code->bytes, MIN(offset, code->size), PM_MOV_RBP_RSP, strlen(PM_MOV_RBP_RSP)) !=
           NULL;
}

// mov rax, __NR_rt_sigreturn; syscall
static bool is_signal_return(const pm_machine_code *code, uint32_t offset) {
    static const uint8_t bytes[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    return pm_code_has_bytes(code, offset, bytes, sizeof bytes) ||
           pm_code_has_bytes(code, offset - sizeof bytes, bytes, sizeof bytes);
}

const pm_processor pm_x86_64 = {
    .arch = PM_ARCH_X86_64,
    .in_sample = {in_sample, G_N_ELEMENTS(in_sample)},
    .in_dwarf = {in_dwarf, G_N_ELEMENTS(in_dwarf)},
    .in_signal = {in_signal, G_N_ELEMENTS(in_signal)},
    .signal_offset = 5 * PM_WORD, // the head of struct ucontext
    .preserved = {PM_RBX, PM_R12, PM_R13},
    .lost_in_calls = 1U << PM_RAX,
    .at_entry = {.kind = PM_RULE_RETURN,
                 .pc = {.base = PM_SP, .loads = 1},
                 .sp = {.base = PM_SP, .offsets = {PM_WORD}},
                 .fp = {.base = PM_FP},
                 .method = {.base = PM_NO_REGISTER}},
    // frame_x86.hpp
    .interpreter = {PM_R13, -8 * PM_WORD, PM_R13, PM_RBX, false},
    .leave_stub = pm_x86_64_leave_stub,
    .leave_interpreter = pm_x86_64_leave_interpreter,
    .enter_interpreted = pm_x86_64_enter_interpreted,
    .links_before = links_before,
    .is_signal_return = is_signal_return,
};
