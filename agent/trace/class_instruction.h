// Decoding of JVM instructions (JVMS 6.5), as far as moving them needs it.
#pragma once

#include "class_bytes.h"

enum {
    PM_OP_ICONST_0 = 3,
    PM_OP_LCONST_0 = 9,
    PM_OP_LDC_W = 19,
    PM_OP_ILOAD = 21,  // the long, float, double and reference forms follow
    PM_OP_ISTORE = 54, // likewise
    PM_OP_ASTORE = 58,
    PM_OP_ISTORE_0 = 59,
    PM_OP_ASTORE_0 = 75,
    PM_OP_POP = 87,
    PM_OP_POP2 = 88,
    PM_OP_IINC = 132,
    PM_OP_IFEQ = 153,
    PM_OP_IFNE = 154,
    PM_OP_GOTO = 167,
    PM_OP_JSR = 168,
    PM_OP_TABLESWITCH = 170,
    PM_OP_LOOKUPSWITCH = 171,
    PM_OP_IRETURN = 172, // likewise, and then the void form
    PM_OP_RETURN = 177,
    PM_OP_GETSTATIC = 178,
    PM_OP_INVOKESPECIAL = 183,
    PM_OP_INVOKESTATIC = 184,
    PM_OP_NEW = 187,
    PM_OP_ATHROW = 191,
    PM_OP_WIDE = 196,
    PM_OP_IFNULL = 198,
    PM_OP_IFNONNULL = 199,
    PM_OP_GOTO_W = 200,
    PM_OP_JSR_W = 201,
};

// Start with a zeroed one.
typedef struct {
    uint32_t offset, end;
    uint32_t opcode;
    pm_class_reader operands; // without a switch's padding
    uint32_t jump_count;      // one for a branch; for a switch, the default and each case
} pm_class_instruction;

// Steps to the next instruction of `code`. False at the end, and at malformed bytes, which leave
// `end` short of the code's length.
bool pm_class_instruction_next(pm_class_instruction *instruction, pm_class_reader code);

// Where among the operands a jump's distance is kept.
size_t pm_class_instruction_jump_position(const pm_class_instruction *instruction, uint32_t jump);
// The offset that a jump leads to. It may lie outside the code.
int64_t pm_class_instruction_jump_target(const pm_class_instruction *instruction, uint32_t jump);
bool pm_class_instruction_stores_local_0(const pm_class_instruction *instruction);

static inline bool pm_class_instruction_is_return(const pm_class_instruction *instruction) {
    return instruction->opcode >= PM_OP_IRETURN && instruction->opcode <= PM_OP_RETURN;
}

static inline bool pm_class_instruction_is_switch(const pm_class_instruction *instruction) {
    return instruction->opcode == PM_OP_TABLESWITCH || instruction->opcode == PM_OP_LOOKUPSWITCH;
}

// Whether it jumps by a 16-bit distance.
static inline bool pm_class_instruction_is_short_jump(const pm_class_instruction *instruction) {
    return instruction->jump_count > 0 && instruction->operands.left == 2;
}

// The bytes between a switch's opcode and its operands.
static inline uint32_t pm_switch_padding(uint32_t offset) {
    return 3 - offset % 4;
}
