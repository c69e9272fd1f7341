#include "outline.h"

#include "perfmap/outline.h"
#include "trace/class_instruction.h"

// Each kind holds up to and including its opcode (JVMS 7).
static const struct {
    uint8_t last, kind;
} kinds[] = {
    {45, PM_BYTECODE_MOVE},        // nop to aload_3
    {53, PM_BYTECODE_LOAD},        // iaload to saload
    {78, PM_BYTECODE_MOVE},        // istore to astore_3
    {86, PM_BYTECODE_STORE},       // iastore to sastore
    {95, PM_BYTECODE_MOVE},        // pop to swap
    {103, PM_BYTECODE_ARITHMETIC}, // iadd to dsub
    {107, PM_BYTECODE_MULTIPLY},   // imul to dmul
    {115, PM_BYTECODE_DIVIDE},     // idiv to drem
    {152, PM_BYTECODE_ARITHMETIC}, // ineg to dcmpg
    {166, PM_BYTECODE_BRANCH},     // ifeq to if_acmpne
    {167, PM_BYTECODE_GOTO},       // goto
    {168, PM_BYTECODE_BRANCH},     // jsr, which comes back
    {169, PM_BYTECODE_THROW},      // ret, whose target is as unknown
    {171, PM_BYTECODE_SWITCH},     // tableswitch, lookupswitch
    {177, PM_BYTECODE_RETURN},     // ireturn to return
    {178, PM_BYTECODE_LOAD},       // getstatic
    {179, PM_BYTECODE_STORE},      // putstatic
    {180, PM_BYTECODE_LOAD},       // getfield
    {181, PM_BYTECODE_STORE},      // putfield
    {186, PM_BYTECODE_INVOKE},     // invokevirtual to invokedynamic
    {189, PM_BYTECODE_ALLOCATE},   // new to anewarray
    {190, PM_BYTECODE_LOAD},       // arraylength
    {191, PM_BYTECODE_THROW},      // athrow
    {193, PM_BYTECODE_TYPE_CHECK}, // checkcast, instanceof
    {195, PM_BYTECODE_MONITOR},    // monitorenter, monitorexit
    {196, PM_BYTECODE_MOVE},       // wide
    {197, PM_BYTECODE_ALLOCATE},   // multianewarray
    {199, PM_BYTECODE_BRANCH},     // ifnull, ifnonnull
    {200, PM_BYTECODE_GOTO},       // goto_w
    {255, PM_BYTECODE_BRANCH},     // jsr_w
};

static uint8_t kind_of(uint32_t opcode) {
    size_t i = 0;
    while (kinds[i].last < opcode) {
        i++;
    }
    return kinds[i].kind;
}

void pm_outline_encode(const uint8_t *bytecodes, size_t size, pm_buffer *out) {
    pm_class_reader code = {.at = bytecodes, .left = size};
    for (pm_class_instruction instruction = {0}; pm_class_instruction_next(&instruction, code);) {
        uint8_t kind = kind_of(instruction.opcode);
        uint32_t length = instruction.end - instruction.offset;
        bool is_long = length > PM_OUTLINE_SIZE_MAX;
        uint8_t head = (uint8_t)((is_long ? 0 : length) << PM_OUTLINE_KIND_BITS | kind);
        pm_buffer_add(out, &head, sizeof head);
        if (is_long) {
            pm_buffer_add_varint(out, length);
        }
        if (kind == PM_BYTECODE_SWITCH) {
            pm_buffer_add_varint(out, instruction.jump_count);
        }
        for (uint32_t i = 0; i < instruction.jump_count; i++) {
            pm_buffer_add_zigzag(out, pm_class_instruction_jump_target(&instruction, i) -
                                          instruction.offset);
        }
    }
}
