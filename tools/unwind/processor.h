// All that the walker knows of a processor, and of HotSpot's conventions on it. The two folders
// named after processors fill this in.
#pragma once

#include "unwind/facts.h"
#include "unwind/machine.h"

G_BEGIN_DECLS

// In a list of registers: the program counter, and one that is of no use.
enum { PM_LISTED_PC = PM_REGISTERS, PM_LISTED_OTHER };

typedef struct {
    const uint8_t *numbers;
    size_t count;
} pm_register_list;

// An instruction, in the code that is being followed.
typedef struct {
    pm_instruction is;
    pm_effects effects;
} pm_followed;

// How well an exit shows the caller. A jump to a fixed place is often an error path.
typedef enum { PM_RANK_NONE, PM_RANK_DIRECT_JUMP, PM_RANK_INDIRECT_JUMP, PM_RANK_CERTAIN } pm_rank;

// The rule for the instruction at which a path started, as the path's end shows it.
typedef struct {
    pm_rule rule;
    pm_rank rank;
} pm_exit;

struct pm_processor {
    pm_arch arch;
    pm_register_list in_sample; // by the bit of perf's mask
    pm_register_list in_dwarf;
    pm_register_list in_signal; // in the kernel's record of interrupted code,
    uint32_t signal_offset;     // from this far above the stack pointer
    // Some registers that native code preserves, in which stubs keep what leads to their caller.
    uint8_t preserved[PM_PRESERVED];
    uint32_t lost_in_calls; // a bit for each register that a call is sure to change
    pm_rule at_entry;       // just after a call
    // The call leaves the return address in PM_LR, perhaps signed, and a function that saves it
    // points the frame pointer at it.
    bool has_link_register;

    struct {
        uint8_t bytecode;          // the register that points at the running bytecode
        int32_t bytecode_slot;     // from the frame pointer; the locals' slot is the word above
        uint8_t sender_sp, method; // registers from which a new frame's slots are pushed
        bool overlaps_caller;      // a frame begins in the unused part of an interpreted caller's
    } interpreter;

    // For a return or a jump out of the code, after a path that has left `machine`.
    pm_exit (*leave_stub)(const pm_facts *code, const pm_machine *machine, const pm_followed *exit);
    pm_exit (*leave_interpreter)(const pm_machine *machine, const pm_followed *exit);
    // The rule, if at this offset the interpreter is about to complete a new frame; else no rule.
    pm_rule (*enter_interpreted)(const pm_machine_code *code, uint32_t offset);
    // Whether an instruction before `offset` points the frame pointer at the stack.
    bool (*links_before)(const pm_machine_code *code, uint32_t offset);
    // Whether `offset` is in the system call that ends a signal's handler, if tables do not say.
    bool (*is_signal_return)(const pm_machine_code *code, uint32_t offset);
};

extern const pm_processor pm_x86_64, pm_aarch64;

// Null for any other processor.
static inline const pm_processor *pm_processor_of(pm_arch arch) {
    if (arch == PM_ARCH_OTHER) {
        return NULL;
    }
    return arch == PM_ARCH_X86_64 ? &pm_x86_64 : &pm_aarch64;
}

// Whether a value is in a register or on the stack. The deoptimiser makes up return addresses from
// the result of a call, and those are not the caller's.
static inline bool pm_is_at_hand(const pm_processor *processor, pm_value value) {
    if (value.loads == 0) {
        return value.base < PM_REGISTERS;
    }
    return value.base == PM_SP || value.base == PM_FP ||
           memchr(processor->preserved, value.base, PM_PRESERVED) != NULL;
}

G_END_DECLS
