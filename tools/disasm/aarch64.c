// Capstone 4 knows Armv8.0. Of the later instructions, only the authenticated branches matter here:
// the atomic and vector ones go on to the next, and move no address that leads to a caller.
#include "disasm/decoders.h"

#include <capstone/capstone.h>

enum { LENGTH = 4, WORD = 8 };

// Classes of encodings, from the Arm Architecture Reference Manual, C4.1.
enum {
    GROUP_MASK = 0x1c000000,
    BRANCH_GROUP = 0x14000000, // with exceptions and system instructions
    UDF_BITS = 16,
    REGISTER_BRANCH_SHIFT = 25,
    REGISTER_BRANCH = 0x6b,
};

typedef struct {
    csh handle;
    cs_insn *decoded;
} decoder;

static void free_decoder(void *data) {
    decoder *own = data;
    cs_free(own->decoded, 1);
    cs_close(&own->handle);
    g_free(own);
}

static decoder *decoder_of_thread(void) {
    static GPrivate key = G_PRIVATE_INIT(free_decoder);
    decoder *own = g_private_get(&key);
    if (own == NULL) {
        own = g_new0(decoder, 1);
        if (cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &own->handle) != CS_ERR_OK) {
            g_error("Capstone was built without AArch64");
        }
        cs_option(own->handle, CS_OPT_DETAIL, CS_OPT_ON);
        own->decoded = cs_malloc(own->handle);
        g_private_set(&key, own);
    }
    return own;
}

// BR, BLR and RET, with or without authentication.
static void decode_register_branch(uint32_t word, pm_instruction *instruction,
                                   pm_effects *effects) {
    static const pm_flow flows[8] = {PM_FLOW_JUMP, PM_FLOW_CALL, PM_FLOW_RETURN, PM_FLOW_TRAP,
                                     PM_FLOW_TRAP, PM_FLOW_TRAP, PM_FLOW_TRAP,   PM_FLOW_TRAP};
    instruction->flow = flows[word >> 21 & 7];
    uint8_t through = word >> 5 & 31;
    if (effects != NULL) {
        effects->through = through == PM_SP ? PM_LR : through; // RETAA names no register
    }
}

// By their bits, because Capstone is slow, and lacks the atomics of Armv8.1.
static pm_work work_of(uint32_t word) {
    static const struct {
        uint32_t mask, bits;
        pm_work work;
    } classes[] = {
        {0xffffffff, 0xd503201f, PM_WORK_NOP},
        {0xfffffc1f, 0xb940001f, PM_WORK_POLL},     // ldr wzr, [xN]
        {0x7f000000, 0x1b000000, PM_WORK_MULTIPLY}, // madd and its relatives
        {0xff207c00, 0x1e200800, PM_WORK_MULTIPLY}, // fmul, fnmul
        {0x7fe0f800, 0x1ac00800, PM_WORK_DIVIDE},   // udiv, sdiv
        {0xff20fc00, 0x1e201800, PM_WORK_DIVIDE},   // fdiv
        {0xff3ffc00, 0x1e21c000, PM_WORK_DIVIDE},   // fsqrt
        {0x3f800000, 0x08000000, PM_WORK_ATOMIC},   // exclusive loads and stores
        {0x3fa00000, 0x08a00000, PM_WORK_ATOMIC},   // cas
        {0x3f204c00, 0x38200000, PM_WORK_ATOMIC},   // ldadd, swp and most of their relatives
        {0xfffff0ff, 0xd50330bf, PM_WORK_ATOMIC},   // dmb
    };
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if ((word & classes[i].mask) == classes[i].bits) {
            return classes[i].work;
        }
    }
    return PM_WORK_OTHER;
}

static pm_flow flow_of(const cs_insn *decoded) {
    arm64_cc condition = decoded->detail->arm64.cc;
    switch (decoded->id) {
    case ARM64_INS_BL:
        return PM_FLOW_CALL;
    case ARM64_INS_B:
        return condition == ARM64_CC_INVALID || condition >= ARM64_CC_AL ? PM_FLOW_JUMP
                                                                         : PM_FLOW_BRANCH;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return PM_FLOW_BRANCH;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
    case ARM64_INS_DCPS1: // HotSpot's `stop`
        return PM_FLOW_TRAP;
    default:
        return PM_FLOW_NEXT;
    }
}

static uint8_t number_of(unsigned name) {
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) {
        return (uint8_t)(name - ARM64_REG_X0);
    }
    if (name == ARM64_REG_X29 || name == ARM64_REG_X30) {
        return name == ARM64_REG_X29 ? PM_FP : PM_LR;
    }
    return name == ARM64_REG_SP ? PM_SP : PM_NO_REGISTER;
}

static uint8_t register_of(const cs_arm64_op *operand) {
    return operand->type == ARM64_OP_REG ? number_of(operand->reg) : PM_NO_REGISTER;
}

static void clobber(pm_effects *effects, const cs_arm64_op *operand) {
    bool is_half = operand->type == ARM64_OP_REG && operand->reg >= ARM64_REG_W0 &&
                   operand->reg <= ARM64_REG_W30;
    pm_effects_clobber(effects,
                       is_half ? (uint8_t)(operand->reg - ARM64_REG_W0) : register_of(operand));
}

static bool moves_whole_registers(unsigned id) {
    return id == ARM64_INS_LDR || id == ARM64_INS_LDUR || id == ARM64_INS_LDP ||
           id == ARM64_INS_STR || id == ARM64_INS_STUR || id == ARM64_INS_STP;
}

// The registers come before the address, which is operand `count`.
static void add_transfers(const cs_insn *decoded, size_t count, pm_effects *effects) {
    const cs_arm64_op *operands = decoded->detail->arm64.operands;
    const arm64_op_mem *address = &operands[count].mem;
    bool is_load = decoded->mnemonic[0] == 'l';
    effects->is_indexed = address->index != ARM64_REG_INVALID;
    uint8_t base = effects->is_indexed ? PM_NO_REGISTER : number_of(address->base);
    bool overwrites_base = register_of(&operands[0]) == base;
    for (size_t turn = 0; turn < count; turn++) {
        size_t i = overwrites_base ? count - 1 - turn : turn;
        uint8_t number = register_of(&operands[i]);
        bool is_word = number != PM_NO_REGISTER || operands[i].reg == ARM64_REG_XZR;
        if (is_word && moves_whole_registers(decoded->id)) {
            pm_effects_add(effects, is_load ? PM_MOVE_LOAD : PM_MOVE_STORE, number, base,
                           address->disp + (int64_t)(i * WORD));
        } else if (is_load) {
            clobber(effects, &operands[i]);
        }
    }
}

static void add_write_back(const cs_insn *decoded, size_t address, pm_effects *effects) {
    const cs_arm64 *detail = &decoded->detail->arm64;
    uint8_t base = number_of(detail->operands[address].mem.base);
    const cs_arm64_op *step =
        address + 1 < detail->op_count ? &detail->operands[address + 1] : NULL;
    if (step != NULL && step->type == ARM64_OP_IMM) {
        pm_effects_add(effects, PM_MOVE_ADD, base, base, step->imm);
    } else if (step != NULL && base == PM_SP && decoded->id == ARM64_INS_ST1) {
        // A constant step can only go up, so HotSpot pushes vectors with minus their size in a
        // register.
        int64_t size = detail->operands[0].vas == ARM64_VAS_1D ? WORD : 2 * WORD;
        pm_effects_add(effects, PM_MOVE_ADD, base, base, -size * (int64_t)address);
    } else if (step != NULL) {
        pm_effects_clobber(effects, base);
    } else if (detail->writeback) {
        pm_effects_add(effects, PM_MOVE_ADD, base, base, detail->operands[address].mem.disp);
    }
}

static void find_arithmetic(const cs_insn *decoded, pm_effects *effects) {
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    uint8_t target = register_of(&operands[0]);
    bool adds = decoded->id == ARM64_INS_ADD || decoded->id == ARM64_INS_SUB;
    bool compares = decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_CMN ||
                    decoded->id == ARM64_INS_TST || decoded->id == ARM64_INS_CCMP ||
                    decoded->id == ARM64_INS_CCMN;
    // Code that aligns the stack must also work when it was aligned already.
    bool aligns = decoded->id == ARM64_INS_AND && target == PM_SP;
    if (target != PM_NO_REGISTER && (decoded->id == ARM64_INS_MOV || aligns)) {
        pm_effects_add(effects, PM_MOVE_ADD, target, register_of(&operands[1]), 0);
    } else if (target != PM_NO_REGISTER && adds && operands[2].type == ARM64_OP_IMM) {
        int64_t addend = operands[2].imm << operands[2].shift.value;
        pm_effects_add(effects, PM_MOVE_ADD, target, register_of(&operands[1]),
                       decoded->id == ARM64_INS_ADD ? addend : -addend);
    } else if (!compares) {
        clobber(effects, &operands[0]);
    }
}

static void find_effects(const cs_insn *decoded, pm_effects *effects) {
    const cs_arm64 *detail = &decoded->detail->arm64;
    for (size_t i = 0; i < detail->op_count; i++) {
        if (detail->operands[i].type == ARM64_OP_MEM) {
            add_transfers(decoded, i, effects);
            add_write_back(decoded, i, effects);
            return;
        }
    }
    if (detail->op_count > 0) {
        find_arithmetic(decoded, effects);
    }
}

bool pm_disasm_aarch64(pm_cursor bytes, pm_instruction *instruction, pm_effects *effects) {
    const uint8_t *start = bytes.at;
    uint32_t word = pm_cursor_u32(&bytes);
    instruction->length = LENGTH;
    instruction->work = work_of(word);
    if (word >> UDF_BITS == 0) {
        instruction->flow = PM_FLOW_TRAP;
        return !bytes.failed;
    }
    if (word >> REGISTER_BRANCH_SHIFT == REGISTER_BRANCH) {
        decode_register_branch(word, instruction, effects);
        return true;
    }
    if (effects == NULL && (word & GROUP_MASK) != BRANCH_GROUP) {
        return true;
    }
    decoder *own = decoder_of_thread();
    size_t size = LENGTH;
    uint64_t address = 0;
    if (!cs_disasm_iter(own->handle, &start, &size, &address, own->decoded)) {
        return true;
    }
    const cs_arm64 *detail = &own->decoded->detail->arm64;
    instruction->flow = flow_of(own->decoded);
    if (instruction->flow != PM_FLOW_NEXT && instruction->flow != PM_FLOW_TRAP) {
        instruction->is_direct = true;
        instruction->target = detail->operands[detail->op_count - 1].imm;
    } else if (effects != NULL) {
        find_effects(own->decoded, effects);
    }
    return true;
}
