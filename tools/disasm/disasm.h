// Decodes x86-64 and AArch64 instructions into one form: where control goes, and how addresses move
// between the registers and memory. Any thread may call these functions.
#pragma once

#include "disasm/arch.h"

#include <string.h>

G_BEGIN_DECLS

// A piece of code. The bytes are borrowed.
typedef struct {
    pm_arch arch;
    const uint8_t *bytes;
    uint32_t size;
} pm_machine_code;

static inline bool pm_code_has_bytes(const pm_machine_code *code, uint32_t offset,
                                     const void *bytes, size_t size) {
    return offset < code->size && size <= code->size - offset &&
           memcmp(code->bytes + offset, bytes, size) == 0;
}

typedef enum {
    PM_FLOW_NEXT,
    PM_FLOW_CALL,   // and then on to the next instruction
    PM_FLOW_BRANCH, // to the target, or to the next instruction
    PM_FLOW_JUMP,
    PM_FLOW_RETURN,
    PM_FLOW_TRAP, // never goes on
} pm_flow;

// The instructions whose cost is far from the usual.
typedef enum {
    PM_WORK_OTHER,
    PM_WORK_NOP,
    PM_WORK_POLL, // the read of HotSpot's safepoint poll
    PM_WORK_MULTIPLY,
    PM_WORK_DIVIDE, // or a square root
    PM_WORK_ATOMIC, // or a fence
} pm_work;

typedef struct {
    pm_flow flow;
    pm_work work;
    uint8_t length;
    bool is_direct; // a call, branch or jump to a fixed place
    int64_t target; // that place, as an offset from the code's start; it may lie outside the code
} pm_instruction;

// Returns false when there is no whole, valid instruction at `offset`.
bool pm_disasm_decode(const pm_machine_code *code, uint32_t offset, pm_instruction *instruction);

typedef enum {
    PM_MOVE_ADD,   // `operand` = `base` + `offset`
    PM_MOVE_LOAD,  // `operand` = the word at `base` + `offset`
    PM_MOVE_STORE, // the word at `base` + `offset` = `operand`
} pm_move_kind;

// PM_NO_REGISTER stands for any value that is not a whole general register.
typedef struct {
    uint8_t kind; // pm_move_kind
    uint8_t operand, base;
    int32_t offset;
} pm_move;

enum { PM_MAX_MOVES = 3 };

// What an instruction itself does to the general registers. A call and a return do nothing.
typedef struct {
    pm_move moves[PM_MAX_MOVES]; // one after the other
    uint8_t move_count;
    uint32_t clobbered; // a bit for each register that is then changed in some other way
    uint8_t through;    // the register that holds an indirect target, or PM_NO_REGISTER
    bool is_indexed;    // reads its target, or a register, from a table
} pm_effects;

// The same as pm_disasm_decode with the effects too, and several times slower.
bool pm_disasm_decode_effects(const pm_machine_code *code, uint32_t offset,
                              pm_instruction *instruction, pm_effects *effects);

// Finds the call instruction that ends at `offset`. On x86-64, other bytes can look like one.
bool pm_disasm_call_before(const pm_machine_code *code, uint32_t offset, pm_instruction *call);

G_END_DECLS
