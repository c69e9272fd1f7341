#include "unwind/machine.h"

void pm_machine_init(pm_machine *machine) {
    for (unsigned i = 0; i < PM_REGISTERS; i++) {
        machine->registers[i] = pm_value_of((uint8_t)i, 0);
    }
    machine->store_count = 0;
    machine->next_base = PM_REGISTERS;
    machine->popped = PM_NO_REGISTER;
    machine->overflowed = false;
}

static size_t find_store(const pm_machine *machine, pm_value address) {
    size_t i = 0;
    while (i < machine->store_count && !pm_value_equal(machine->stores[i].address, address)) {
        i++;
    }
    return i;
}

static pm_value load(const pm_machine *machine, pm_value address) {
    size_t i = find_store(machine, address);
    if (i < machine->store_count) {
        return machine->stores[i].value;
    }
    return machine->overflowed ? pm_value_unknown() : pm_value_load(address);
}

static void store(pm_machine *machine, pm_value address, pm_value value) {
    if (address.base != machine->registers[PM_RSP].base &&
        address.base != machine->registers[PM_RBP].base) {
        return; // not on the stack
    }
    size_t i = find_store(machine, address);
    if (i == PM_MACHINE_STORES) {
        machine->overflowed = true;
        return;
    }
    machine->store_count += i == machine->store_count;
    machine->stores[i].address = address;
    machine->stores[i].value = value;
}

pm_value pm_machine_evaluate(const pm_machine *machine, pm_value value) {
    if (value.base >= PM_REGISTERS) {
        return pm_value_unknown();
    }
    pm_value result = pm_value_plus(machine->registers[value.base], value.offsets[0]);
    for (size_t i = 1; i <= value.loads; i++) {
        result = pm_value_plus(load(machine, result), value.offsets[i]);
    }
    return result;
}

static uint8_t number_of(ZydisRegister name) {
    if (name == ZYDIS_REGISTER_RSP || name == ZYDIS_REGISTER_RBP) {
        return name == ZYDIS_REGISTER_RSP ? PM_SP : PM_FP;
    }
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? (uint8_t)(name - ZYDIS_REGISTER_RAX)
               : PM_NO_REGISTER;
}

uint8_t pm_register_of(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : PM_NO_REGISTER;
}

static pm_value address_of(const pm_machine *machine, const ZydisDecodedOperand *operand) {
    uint8_t base = number_of(operand->mem.base);
    return base != PM_NO_REGISTER && operand->mem.index == ZYDIS_REGISTER_NONE
               ? pm_value_plus(machine->registers[base], operand->mem.disp.value)
               : pm_value_unknown();
}

static pm_value read_operand(const pm_machine *machine, const ZydisDecodedOperand *operand) {
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64) {
        return load(machine, address_of(machine, operand));
    }
    return pm_machine_evaluate(machine, pm_value_of(pm_register_of(operand), 0));
}

static void set_register(pm_machine *machine, uint8_t number, pm_value value) {
    // What is pushed on an unknown stack can still be popped.
    if (number == PM_RSP && value.base == PM_NO_REGISTER && machine->next_base < PM_NO_REGISTER) {
        value = pm_value_of(machine->next_base++, 0);
    }
    if (number == PM_RSP) {
        machine->popped = PM_NO_REGISTER;
    }
    if (number < PM_REGISTERS) {
        machine->registers[number] = value;
    }
}

static void write_operand(pm_machine *machine, const ZydisDecodedOperand *operand, pm_value value) {
    if (operand->size != 64) {
        value = pm_value_unknown();
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        set_register(machine, number_of(whole), value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64) {
        store(machine, address_of(machine, operand), value);
    }
}

static void push(pm_machine *machine, pm_value value) {
    set_register(machine, PM_RSP, pm_value_plus(machine->registers[PM_RSP], -PM_WORD));
    store(machine, machine->registers[PM_RSP], value);
}

static pm_value pop(pm_machine *machine) {
    pm_value value = load(machine, machine->registers[PM_RSP]);
    set_register(machine, PM_RSP, pm_value_plus(machine->registers[PM_RSP], PM_WORD));
    return value;
}

static pm_value add(const pm_machine *machine, const ZydisDecodedOperand *operands, int sign) {
    if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        return pm_value_unknown();
    }
    return pm_value_plus(read_operand(machine, &operands[0]),
                         sign * (int64_t)(int32_t)operands[1].imm.value.s);
}

static void clobber(pm_machine *machine, const ZydisDecodedOperand *operands, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
            write_operand(machine, &operands[i], pm_value_unknown());
        }
    }
}

void pm_machine_run(pm_machine *machine, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands) {
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        write_operand(machine, &operands[0], read_operand(machine, &operands[1]));
        break;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(machine, &operands[0], address_of(machine, &operands[1]));
        break;
    case ZYDIS_MNEMONIC_ADD:
        write_operand(machine, &operands[0], add(machine, operands, 1));
        break;
    case ZYDIS_MNEMONIC_SUB:
        write_operand(machine, &operands[0], add(machine, operands, -1));
        break;
    case ZYDIS_MNEMONIC_AND:
        // Code that aligns rsp must also work when it was aligned already.
        if (pm_register_of(&operands[0]) != PM_RSP) {
            clobber(machine, operands, instruction->operand_count);
        }
        break;
    case ZYDIS_MNEMONIC_PUSH:
        push(machine, read_operand(machine, &operands[0]));
        break;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(machine, pm_value_unknown());
        break;
    case ZYDIS_MNEMONIC_POP:
        write_operand(machine, &operands[0], pop(machine));
        machine->popped = pm_register_of(&operands[0]);
        break;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(machine);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        set_register(machine, PM_RSP, machine->registers[PM_RBP]);
        set_register(machine, PM_RBP, pop(machine));
        break;
    case ZYDIS_MNEMONIC_CALL:
        set_register(machine, PM_RAX, pm_value_unknown());
        break;
    default:
        clobber(machine, operands, instruction->operand_count);
    }
}
