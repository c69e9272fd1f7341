// A model of the x86-64 registers and stack, whose values are expressions in the registers at the
// start. It knows the instructions that move addresses about; whatever else is written is unknown.
#pragma once

#include "unwind/rule.h"

#include <Zydis/Zydis.h>

G_BEGIN_DECLS

enum { PM_MACHINE_STORES = 48 };

typedef struct {
    pm_value registers[PM_REGISTERS];
    struct {
        pm_value address, value;
    } stores[PM_MACHINE_STORES];
    uint8_t store_count;
    uint8_t next_base; // bases from PM_REGISTERS on stand for unknown stack pointers
    uint8_t popped;    // the register, if a pop was the last change to rsp
    bool overflowed;   // a store was lost, so loads may be wrong
} pm_machine;

void pm_machine_init(pm_machine *machine);
// Runs an instruction that does not transfer control.
void pm_machine_run(pm_machine *machine, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands);
// Restates a value in the machine's present registers as one in its registers at the start.
pm_value pm_machine_evaluate(const pm_machine *machine, pm_value value);

// The number of an operand that is a 64-bit register; else PM_NO_REGISTER.
uint8_t pm_register_of(const ZydisDecodedOperand *operand);

G_END_DECLS
