#include "class_instruction.h"

// The size of each opcode's operands, sixteen opcodes to a line. `-` marks those that vary.
static const char operand_sizes[] = "0000000000000000"
                                    "1212211111000000"
                                    "0000000000000000"
                                    "0000001111100000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000200000000000"
                                    "0000000002222222"
                                    "2222222221--0000"
                                    "0022222224421200"
                                    "2200-32244";

static bool is_branch(uint32_t opcode) {
    return (opcode >= PM_OP_IFEQ && opcode <= PM_OP_JSR) || opcode >= PM_OP_IFNULL;
}

// Returns the size of a switch's operands, and counts its jumps.
static uint64_t measure_switch(uint32_t opcode, pm_class_reader operands, uint32_t *jump_count) {
    pm_class_split(&operands, 4);
    int64_t cases = (int32_t)pm_class_read(&operands, 4);
    if (opcode == PM_OP_TABLESWITCH) {
        int64_t low = cases;
        cases = (int32_t)pm_class_read(&operands, 4) - low + 1;
    }
    if (cases < 0) {
        return UINT64_MAX;
    }
    *jump_count = (uint32_t)cases + 1;
    return (uint64_t)(opcode == PM_OP_TABLESWITCH ? 12 + 4 * cases : 8 + 8 * cases);
}

bool pm_class_instruction_next(pm_class_instruction *instruction, pm_class_reader code) {
    size_t length = code.left;
    pm_class_instruction next = {.offset = instruction->end};
    pm_class_split(&code, next.offset);
    next.opcode = pm_class_read(&code, 1);
    if (next.opcode > PM_OP_JSR_W) {
        return false;
    }
    uint64_t size = 0;
    if (pm_class_instruction_is_switch(&next)) {
        pm_class_split(&code, pm_switch_padding(next.offset));
        size = measure_switch(next.opcode, code, &next.jump_count);
    } else if (next.opcode == PM_OP_WIDE) {
        pm_class_reader modified = code;
        size = pm_class_read(&modified, 1) == PM_OP_IINC ? 5 : 3;
    } else {
        size = (uint64_t)(operand_sizes[next.opcode] - '0');
        next.jump_count = is_branch(next.opcode);
    }
    next.operands = pm_class_split(&code, size);
    if (code.failed) {
        return false;
    }
    next.end = (uint32_t)(length - code.left);
    *instruction = next;
    return true;
}

size_t pm_class_instruction_jump_position(const pm_class_instruction *instruction, uint32_t jump) {
    size_t stride = instruction->opcode == PM_OP_TABLESWITCH ? 4 : 8;
    return jump == 0 ? 0 : 12 + stride * (jump - 1);
}

int64_t pm_class_instruction_jump_target(const pm_class_instruction *instruction, uint32_t jump) {
    pm_class_reader operands = instruction->operands;
    pm_class_split(&operands, pm_class_instruction_jump_position(instruction, jump));
    int64_t distance = pm_class_instruction_is_short_jump(instruction)
                           ? (int16_t)pm_class_read(&operands, 2)
                           : (int32_t)pm_class_read(&operands, 4);
    return instruction->offset + distance;
}

bool pm_class_instruction_stores_local_0(const pm_class_instruction *instruction) {
    pm_class_reader operands = instruction->operands;
    bool wide = instruction->opcode == PM_OP_WIDE;
    uint32_t opcode = wide ? pm_class_read(&operands, 1) : instruction->opcode;
    if (opcode >= PM_OP_ISTORE && opcode <= PM_OP_ASTORE) {
        return pm_class_read(&operands, wide ? 2 : 1) == 0;
    }
    return opcode >= PM_OP_ISTORE_0 && opcode <= PM_OP_ASTORE_0 &&
           (opcode - PM_OP_ISTORE_0) % 4 == 0;
}
