#include "disasm/decoders.h"

#include <elf.h>

pm_arch pm_arch_of_name(const char *name) {
    if (name == NULL) {
        return PM_ARCH_HOST;
    }
    if (strcmp(name, "x86_64") == 0) {
        return PM_ARCH_X86_64;
    }
    bool is_aarch64 = strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0;
    return is_aarch64 ? PM_ARCH_AARCH64 : PM_ARCH_OTHER;
}

pm_arch pm_arch_of_machine(uint32_t machine) {
    if (machine == EM_X86_64) {
        return PM_ARCH_X86_64;
    }
    return machine == EM_AARCH64 ? PM_ARCH_AARCH64 : PM_ARCH_OTHER;
}

static bool decode(const pm_machine_code *code, uint32_t offset, pm_instruction *instruction,
                   pm_effects *effects) {
    *instruction = (pm_instruction){0};
    pm_cursor bytes = pm_cursor_of(code->bytes, code->size);
    pm_cursor_take(&bytes, offset);
    if (pm_cursor_left(&bytes) == 0 || code->arch == PM_ARCH_OTHER) {
        return false;
    }
    bool is_valid = code->arch == PM_ARCH_X86_64 ? pm_disasm_x86_64(bytes, instruction, effects)
                                                 : pm_disasm_aarch64(bytes, instruction, effects);
    if (instruction->is_direct) {
        instruction->target += offset;
    }
    return is_valid;
}

bool pm_disasm_decode(const pm_machine_code *code, uint32_t offset, pm_instruction *instruction) {
    return decode(code, offset, instruction, NULL);
}

bool pm_disasm_decode_effects(const pm_machine_code *code, uint32_t offset,
                              pm_instruction *instruction, pm_effects *effects) {
    *effects = (pm_effects){.through = PM_NO_REGISTER};
    return decode(code, offset, instruction, effects);
}

bool pm_disasm_call_before(const pm_machine_code *code, uint32_t offset, pm_instruction *call) {
    // Each list ends with 0. An x86-64 call is still one without its REX prefix.
    static const uint8_t x86_64_lengths[] = {5, 2, 3, 6, 4, 7, 0};
    static const uint8_t aarch64_lengths[] = {4, 0};
    const uint8_t *length = code->arch == PM_ARCH_X86_64 ? x86_64_lengths : aarch64_lengths;
    for (; *length != 0; length++) {
        if (offset >= *length && pm_disasm_decode(code, offset - *length, call) &&
            call->flow == PM_FLOW_CALL && call->length == *length) {
            return true;
        }
    }
    return false;
}
