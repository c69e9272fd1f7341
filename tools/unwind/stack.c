#include "unwind/stack.h"

enum { PC = PM_REGISTERS, OTHER };

static void set(pm_registers *registers, uint8_t number, uint64_t value) {
    if (number == PC) {
        registers->pc = value;
    } else if (number != OTHER) {
        registers->values[number] = value;
        registers->known |= 1U << number;
    }
}

pm_registers pm_registers_of_sample(const pm_stack_copy *copy) {
    // enum perf_event_x86_regs in asm/perf_regs.h
    static const uint8_t order[] = {
        PM_RAX, PM_RBX, PM_RCX, PM_RDX, PM_RSI, PM_RDI, PM_RBP, PM_RSP,
        PC,     OTHER,  OTHER,  OTHER,  OTHER,  OTHER,  OTHER,  OTHER,
        PM_R8,  PM_R9,  PM_R10, PM_R11, PM_R12, PM_R13, PM_R14, PM_R15,
    };
    pm_registers registers = {0};
    size_t taken = 0;
    for (size_t bit = 0; copy->regs != NULL && bit < G_N_ELEMENTS(order); bit++) {
        if ((copy->regs_mask >> bit & 1) != 0) {
            set(&registers, order[bit], pm_word_at(copy->regs, taken++));
        }
    }
    return registers;
}

bool pm_registers_of_signal(pm_stack *stack, uint64_t address, pm_registers *registers) {
    // struct ucontext has five words, and then struct sigcontext (asm/sigcontext.h).
    static const uint8_t order[] = {
        OTHER,  OTHER,  OTHER,  OTHER,  OTHER,  PM_R8,  PM_R9,  PM_R10, PM_R11, PM_R12, PM_R13,
        PM_R14, PM_R15, PM_RDI, PM_RSI, PM_RBP, PM_RBX, PM_RDX, PM_RAX, PM_RCX, PM_RSP, PC,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        uint64_t value = 0;
        if (!pm_stack_read(stack, address + i * PM_WORD, &value)) {
            return false;
        }
        set(registers, order[i], value);
    }
    return true;
}

uint64_t pm_skipped_return_address(const pm_stack_copy *copy) {
    if (copy->arch != PM_ARCH_AARCH64 || copy->regs == NULL ||
        (copy->regs_mask >> PM_LR & 1) == 0) {
        return 0;
    }
    return pm_word_at(copy->regs,
                      (size_t)__builtin_popcountll(copy->regs_mask & ((1U << PM_LR) - 1)));
}
