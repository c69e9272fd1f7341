// A model of the registers and the stack, whose values are expressions in the registers at the
// start. It knows the instructions that move addresses about; whatever else is written is unknown.
#pragma once

#include "disasm/disasm.h"
#include "unwind/rule.h"

G_BEGIN_DECLS

enum { PM_MACHINE_STORES = 64 };

typedef struct {
    pm_value registers[PM_REGISTERS];
    struct {
        pm_value address, value;
    } stores[PM_MACHINE_STORES];
    uint8_t store_count;
    uint8_t next_base; // bases from PM_REGISTERS on stand for unknown stack pointers
    uint8_t popped;    // the register, if a pop was the last change to the stack pointer
    uint8_t looked_up; // the register, if the last instruction loaded one from a table
    bool overflowed;   // a store was lost, so loads may be wrong
} pm_machine;

void pm_machine_init(pm_machine *machine);
void pm_machine_run(pm_machine *machine, const pm_effects *effects);
// Restates a rule in the machine's present registers as one in its registers at the start.
pm_rule pm_machine_restate(const pm_machine *machine, pm_rule rule);

G_END_DECLS
