#include "unwind/stack.h"

static void set(pm_registers *registers, uint8_t number, uint64_t value) {
    if (number == PM_LISTED_PC) {
        registers->pc = value;
    } else if (number != PM_LISTED_OTHER) {
        registers->values[number] = value;
        registers->known |= 1U << number;
    }
}

void pm_registers_of_sample(const pm_processor *processor, const pm_stack_copy *copy,
                            pm_registers *registers) {
    size_t taken = 0;
    for (size_t bit = 0; copy->regs != NULL && bit < processor->in_sample.count; bit++) {
        if ((copy->regs_mask >> bit & 1) != 0) {
            set(registers, processor->in_sample.numbers[bit], pm_word_at(copy->regs, taken++));
        }
    }
    // Of a blocked thread, /proc gives only pc and sp, and a source passes the others as 0.
    if (registers->values[PM_FP] == 0) {
        registers->known &= ~(1U << PM_FP);
    }
    if (registers->values[PM_LR] == 0) {
        registers->known &= ~(1U << PM_LR);
    }
}

bool pm_registers_of_signal(const pm_processor *processor, pm_stack_view *stack,
                            pm_registers *registers) {
    uint64_t record = registers->values[PM_SP] + processor->signal_offset;
    for (size_t i = 0; i < processor->in_signal.count; i++) {
        uint64_t value = 0;
        if (!pm_stack_view_read(stack, record + i * PM_WORD, &value)) {
            return false;
        }
        set(registers, processor->in_signal.numbers[i], value);
    }
    return true;
}
