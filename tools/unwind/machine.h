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
    bool overflowed;   // a store was lost, so loads may be wrong
} pm_machine;

void pm_machine_init(pm_machine *machine);
// Runs an instruction that does not transfer control.
void pm_machine_run(pm_machine *machine, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands);
// The value of a 64-bit register or memory operand.
pm_value pm_machine_operand(const pm_machine *machine, const ZydisDecodedOperand *operand);
// Restates a value in the machine's present registers as one in its registers at the start.
pm_value pm_machine_evaluate(const pm_machine *machine, pm_value value);

G_END_DECLS
