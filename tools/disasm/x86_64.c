// Zydis, because it knows the AVX-512 that HotSpot emits.
#include "disasm/decoders.h"

#include <Zydis/Zydis.h>
#include <stdatomic.h>

enum {
    WORD = 8,
    WORD_BITS = 64,
    TEMPORARY = PM_R15 + 1, // for a word on its way from memory to memory
};

static pm_flow flow_of(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return PM_FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return PM_FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return PM_FLOW_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
        return PM_FLOW_TRAP;
    default:
        return decoded->raw.imm[0].is_relative ? PM_FLOW_BRANCH : PM_FLOW_NEXT;
    }
}

static pm_work work_of(const ZydisDecodedInstruction *decoded) {
    enum { LOCK = 0xf0, TEST_OPCODE = 0x85, MOD_REGISTER = 3 };
    bool has_memory = (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 &&
                      decoded->raw.modrm.mod != MOD_REGISTER;
    for (size_t i = 0; i < decoded->raw.prefix_count; i++) {
        if (decoded->raw.prefixes[i].value == LOCK) {
            return PM_WORK_ATOMIC;
        }
    }
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return PM_WORK_NOP;
    case ZYDIS_MNEMONIC_TEST:
        return decoded->opcode == TEST_OPCODE && has_memory && decoded->raw.modrm.reg == PM_RAX &&
                       decoded->raw.rex.R == 0
                   ? PM_WORK_POLL
                   : PM_WORK_OTHER;
    case ZYDIS_MNEMONIC_XCHG:
        return has_memory ? PM_WORK_ATOMIC : PM_WORK_OTHER;
    case ZYDIS_MNEMONIC_MFENCE:
        return PM_WORK_ATOMIC;
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_IMUL:
    case ZYDIS_MNEMONIC_MULX:
    case ZYDIS_MNEMONIC_MULSS:
    case ZYDIS_MNEMONIC_MULSD:
    case ZYDIS_MNEMONIC_VMULSS:
    case ZYDIS_MNEMONIC_VMULSD:
    case ZYDIS_MNEMONIC_VMULPS:
    case ZYDIS_MNEMONIC_VMULPD:
    case ZYDIS_MNEMONIC_VPMULLD:
    case ZYDIS_MNEMONIC_VPMULLQ:
        return PM_WORK_MULTIPLY;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_DIVSS:
    case ZYDIS_MNEMONIC_DIVSD:
    case ZYDIS_MNEMONIC_VDIVSS:
    case ZYDIS_MNEMONIC_VDIVSD:
    case ZYDIS_MNEMONIC_VDIVPS:
    case ZYDIS_MNEMONIC_VDIVPD:
    case ZYDIS_MNEMONIC_SQRTSS:
    case ZYDIS_MNEMONIC_SQRTSD:
    case ZYDIS_MNEMONIC_VSQRTSS:
    case ZYDIS_MNEMONIC_VSQRTSD:
    case ZYDIS_MNEMONIC_VSQRTPS:
    case ZYDIS_MNEMONIC_VSQRTPD:
        return PM_WORK_DIVIDE;
    default:
        return PM_WORK_OTHER;
    }
}

static uint8_t number_of(ZydisRegister name) {
    if (name == ZYDIS_REGISTER_RSP || name == ZYDIS_REGISTER_RBP) {
        return name == ZYDIS_REGISTER_RSP ? PM_SP : PM_FP;
    }
    bool is_general = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_general ? (uint8_t)(name - ZYDIS_REGISTER_RAX) : PM_NO_REGISTER;
}

static uint8_t register_of(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : PM_NO_REGISTER;
}

static bool is_word_in_memory(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == WORD_BITS;
}

static void add_addressed(pm_effects *effects, pm_move_kind kind, uint8_t number,
                          const ZydisDecodedOperand *memory) {
    bool is_plain = memory->mem.index == ZYDIS_REGISTER_NONE;
    pm_effects_add(effects, kind, number, is_plain ? number_of(memory->mem.base) : PM_NO_REGISTER,
                   memory->mem.disp.value);
}

// The register that holds an operand's value.
static uint8_t fetch(pm_effects *effects, const ZydisDecodedOperand *operand) {
    if (!is_word_in_memory(operand)) {
        return register_of(operand);
    }
    add_addressed(effects, PM_MOVE_LOAD, TEMPORARY, operand);
    return TEMPORARY;
}

static void assign(pm_effects *effects, const ZydisDecodedOperand *target, uint8_t source) {
    if (is_word_in_memory(target)) {
        add_addressed(effects, PM_MOVE_STORE, source, target);
    } else {
        pm_effects_add(effects, PM_MOVE_ADD, register_of(target), source, 0);
    }
}

static void push(pm_effects *effects, uint8_t source) {
    pm_effects_add(effects, PM_MOVE_STORE, source, PM_SP, -WORD);
    pm_effects_add(effects, PM_MOVE_ADD, PM_SP, PM_SP, -WORD);
}

static void pop(pm_effects *effects, uint8_t target) {
    pm_effects_add(effects, PM_MOVE_LOAD, target, PM_SP, 0);
    if (target != PM_SP) {
        pm_effects_add(effects, PM_MOVE_ADD, PM_SP, PM_SP, WORD);
    }
}

static void add_constant(pm_effects *effects, const ZydisDecodedOperand *operands, int64_t sign) {
    bool is_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint8_t number = fetch(effects, &operands[0]);
    pm_effects_add(effects, PM_MOVE_ADD, number, is_constant ? number : PM_NO_REGISTER,
                   is_constant ? sign * (int32_t)operands[1].imm.value.s : 0);
    if (number == TEMPORARY) {
        assign(effects, &operands[0], number);
    }
}

// Returns false for an instruction that only computes.
static bool find_moves(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
                       pm_effects *effects) {
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        assign(effects, &operands[0], fetch(effects, &operands[1]));
        return true;
    case ZYDIS_MNEMONIC_LEA:
        add_addressed(effects, PM_MOVE_ADD, register_of(&operands[0]), &operands[1]);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        add_constant(effects, operands, mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
        return true;
    case ZYDIS_MNEMONIC_AND:
        // Code that aligns the stack must also work when it was aligned already.
        return register_of(&operands[0]) == PM_SP;
    case ZYDIS_MNEMONIC_PUSH:
        push(effects, fetch(effects, &operands[0]));
        return true;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(effects, PM_NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_POP:
        pop(effects, is_word_in_memory(&operands[0]) ? TEMPORARY : register_of(&operands[0]));
        if (is_word_in_memory(&operands[0])) {
            assign(effects, &operands[0], TEMPORARY);
        }
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(effects, PM_NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        pm_effects_add(effects, PM_MOVE_ADD, PM_SP, PM_FP, 0);
        pop(effects, PM_FP);
        return true;
    default:
        return false;
    }
}

static void find_effects(const ZydisDecodedInstruction *decoded,
                         const ZydisDecodedOperand *operands, pm_effects *effects) {
    if (flow_of(decoded) != PM_FLOW_NEXT) {
        effects->through =
            decoded->operand_count_visible > 0 ? register_of(&operands[0]) : PM_NO_REGISTER;
        effects->is_indexed = operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                              operands[0].mem.index != ZYDIS_REGISTER_NONE;
        return;
    }
    if (decoded->operand_width == WORD_BITS && find_moves(decoded->mnemonic, operands, effects)) {
        return;
    }
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
            pm_effects_clobber(effects, number_of(ZydisRegisterGetLargestEnclosing(
                                            ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value)));
        }
    }
}

// An instruction's bytes before its displacement and constants decide all but its target. Compiled
// code has few such forms, and to remember them is several times quicker than to decode each.
typedef struct __attribute__((aligned(8))) {
    uint32_t bytes;
    uint8_t size;   // of the form; 0 in an empty slot
    uint8_t length; // of the instruction
    uint8_t flow : 7, is_direct : 1;
    uint8_t work;
} form;

enum { LONGEST_FORM = sizeof(uint32_t), FORM_BITS = 13 };

static _Atomic form forms[1U << FORM_BITS];

static uint32_t form_bytes(pm_cursor bytes, unsigned size) {
    return pm_cursor_u32(&bytes) & (UINT32_MAX >> (LONGEST_FORM - size) * CHAR_BIT);
}

static _Atomic form *slot_of(uint32_t bytes, unsigned size) {
    return &forms[(bytes + size) * UINT32_C(0x9e3779b1) >> (32 - FORM_BITS)];
}

static void remember(pm_cursor bytes, const ZydisDecodedInstruction *decoded,
                     const pm_instruction *instruction) {
    unsigned size = decoded->raw.imm[0].size > 0 ? decoded->raw.imm[0].offset : decoded->length;
    size = decoded->raw.disp.size > 0 ? decoded->raw.disp.offset : size;
    unsigned rest = decoded->length - size;
    if (size <= LONGEST_FORM && pm_cursor_left(&bytes) >= LONGEST_FORM &&
        (!instruction->is_direct || rest == sizeof(int8_t) || rest == sizeof(int32_t))) {
        form known = {form_bytes(bytes, size), (uint8_t)size,          decoded->length,
                      instruction->flow,       instruction->is_direct, instruction->work};
        atomic_store_explicit(slot_of(known.bytes, size), known, memory_order_relaxed);
    }
}

static bool recall(pm_cursor bytes, pm_instruction *instruction) {
    static const uint8_t sizes[] = {3, 2, 4, 1}; // the commonest first
    for (size_t i = 0; i < sizeof sizes && pm_cursor_left(&bytes) >= LONGEST_FORM; i++) {
        uint32_t start = form_bytes(bytes, sizes[i]);
        form known = atomic_load_explicit(slot_of(start, sizes[i]), memory_order_relaxed);
        if (known.bytes != start || known.size != sizes[i] ||
            known.length > pm_cursor_left(&bytes)) {
            continue;
        }
        *instruction = (pm_instruction){known.flow, known.work, known.length, known.is_direct, 0};
        if (known.is_direct) {
            pm_cursor_take(&bytes, known.size);
            bool is_short = known.length - known.size == sizeof(int8_t);
            instruction->target =
                known.length +
                (int64_t)(is_short ? (int8_t)pm_cursor_u8(&bytes) : (int32_t)pm_cursor_u32(&bytes));
        }
        return true;
    }
    return false;
}

bool pm_disasm_x86_64(pm_cursor bytes, pm_instruction *instruction, pm_effects *effects) {
    if (effects == NULL && recall(bytes, instruction)) {
        return true;
    }
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, effects == NULL);
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes.at,
                                                    pm_cursor_left(&bytes), &decoded))) {
        return false;
    }
    instruction->flow = flow_of(&decoded);
    instruction->work = work_of(&decoded);
    instruction->length = decoded.length;
    instruction->is_direct = decoded.raw.imm[0].is_relative;
    instruction->target = instruction->is_direct ? decoded.length + decoded.raw.imm[0].value.s : 0;
    if (effects == NULL) {
        remember(bytes, &decoded, instruction);
        return true;
    }
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    operands[0].type = ZYDIS_OPERAND_TYPE_UNUSED;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                                 decoded.operand_count))) {
        return false;
    }
    find_effects(&decoded, operands, effects);
    return true;
}
