#include "unwind/machine.h"

void pm_machine_init(pm_machine *machine) {
    for (unsigned i = 0; i < PM_REGISTERS; i++) {
        machine->registers[i] = pm_value_of((uint8_t)i, 0);
    }
    machine->store_count = 0;
    machine->next_base = PM_REGISTERS;
    machine->popped = PM_NO_REGISTER;
    machine->looked_up = PM_NO_REGISTER;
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
    if (address.base != machine->registers[PM_SP].base &&
        address.base != machine->registers[PM_FP].base) {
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

static pm_value evaluate(const pm_machine *machine, pm_value value) {
    if (value.base >= PM_REGISTERS) {
        return pm_value_unknown();
    }
    pm_value result = pm_value_plus(machine->registers[value.base], value.offsets[0]);
    for (size_t i = 1; i <= value.loads; i++) {
        result = pm_value_plus(load(machine, result), value.offsets[i]);
    }
    return result;
}

pm_rule pm_machine_restate(const pm_machine *machine, pm_rule rule) {
    rule.pc = evaluate(machine, rule.pc);
    rule.sp = evaluate(machine, rule.sp);
    rule.fp = evaluate(machine, rule.fp);
    rule.method = evaluate(machine, rule.method);
    return rule;
}

static void set_register(pm_machine *machine, uint8_t number, pm_value value) {
    // What is pushed on an unknown stack can still be popped.
    if (number == PM_SP && value.base == PM_NO_REGISTER && machine->next_base < PM_NO_REGISTER) {
        value = pm_value_of(machine->next_base++, 0);
    }
    if (number == PM_SP) {
        machine->popped = PM_NO_REGISTER;
    }
    if (number < PM_REGISTERS) {
        machine->registers[number] = value;
    }
}

static void run_move(pm_machine *machine, const pm_move *move) {
    pm_value sum = evaluate(machine, pm_value_of(move->base, move->offset));
    if (move->kind == PM_MOVE_STORE) {
        store(machine, sum, evaluate(machine, pm_value_of(move->operand, 0)));
    } else {
        set_register(machine, move->operand, move->kind == PM_MOVE_LOAD ? load(machine, sum) : sum);
    }
}

// A load from the top of the stack, which then shrinks.
static bool is_pop(const pm_move *load, const pm_move *next) {
    return load->kind == PM_MOVE_LOAD && load->base == PM_SP && next->kind == PM_MOVE_ADD &&
           next->operand == PM_SP;
}

void pm_machine_run(pm_machine *machine, const pm_effects *effects) {
    const pm_move *moves = effects->moves;
    for (size_t i = 0; i < effects->move_count; i++) {
        run_move(machine, &moves[i]);
    }
    if (effects->move_count == 2 && is_pop(&moves[0], &moves[1])) {
        machine->popped = moves[0].operand;
    }
    bool looks_up = effects->is_indexed && effects->move_count > 0 && moves[0].kind == PM_MOVE_LOAD;
    machine->looked_up = looks_up ? moves[0].operand : PM_NO_REGISTER;
    for (uint32_t left = effects->clobbered; left != 0; left &= left - 1) {
        set_register(machine, (uint8_t)__builtin_ctz(left), pm_value_unknown());
    }
}
