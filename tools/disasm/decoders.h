// The decoder of each processor. `bytes` is not empty, the results start out blank, and `effects`
// may be null. A target is given from the instruction's own start.
#pragma once

#include "base/cursor.h"
#include "disasm/disasm.h"

bool pm_disasm_x86_64(pm_cursor bytes, pm_instruction *instruction, pm_effects *effects);
bool pm_disasm_aarch64(pm_cursor bytes, pm_instruction *instruction, pm_effects *effects);

static inline void pm_effects_add(pm_effects *effects, pm_move_kind kind, uint8_t operand,
                                  uint8_t base, int64_t offset) {
    bool fits = offset == (int32_t)offset;
    effects->moves[effects->move_count++] =
        (pm_move){kind, operand, fits ? base : PM_NO_REGISTER, (int32_t)offset};
}

static inline void pm_effects_clobber(pm_effects *effects, uint8_t number) {
    if (number < PM_REGISTERS) {
        effects->clobbered |= 1U << number;
    }
}
