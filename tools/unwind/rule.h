// How to find a frame's caller, in terms of the registers at one instruction.
#pragma once

#include "disasm/arch.h"

G_BEGIN_DECLS

// A frame's record is the saved frame pointer and the return address.
enum { PM_WORD = 8, PM_FRAME_RECORD = 2 * PM_WORD, PM_MAX_LOADS = 2 };

// The register `base` plus offsets[0]; then, `loads` times, the word there plus the next offset.
typedef struct {
    uint8_t base;
    uint8_t loads;
    int32_t offsets[PM_MAX_LOADS + 1];
} pm_value;

static inline pm_value pm_value_of(uint8_t base, int32_t offset) {
    pm_value value = {base, 0, {offset, 0, 0}};
    return value;
}

static inline pm_value pm_value_unknown(void) {
    return pm_value_of(PM_NO_REGISTER, 0);
}

static inline pm_value pm_value_plus(pm_value value, int64_t addend) {
    int32_t *last = &value.offsets[value.loads];
    return __builtin_add_overflow(*last, addend, last) ? pm_value_unknown() : value;
}

static inline pm_value pm_value_load(pm_value address) {
    return address.loads++ < PM_MAX_LOADS ? address : pm_value_unknown();
}

// The word at a register plus an offset.
static inline pm_value pm_value_at(uint8_t base, int32_t offset) {
    return pm_value_load(pm_value_of(base, offset));
}

// Whether the two are spelt alike, which unknown values are too.
static inline bool pm_value_same(pm_value a, pm_value b) {
    return a.base == b.base && a.loads == b.loads && a.offsets[0] == b.offsets[0] &&
           a.offsets[1] == b.offsets[1] && a.offsets[2] == b.offsets[2];
}

static inline bool pm_value_equal(pm_value a, pm_value b) {
    return a.base != PM_NO_REGISTER && pm_value_same(a, b);
}

typedef enum {
    PM_RULE_NONE,
    PM_RULE_RETURN,      // the code returns to `pc`
    PM_RULE_JUMP,        // the code jumps elsewhere, and `pc` is presumably the return address
    PM_RULE_INTERPRETED, // `fp` points at an interpreted frame
    PM_RULE_ENTERING,    // as a return, from the interpreted `method` that has no frame yet
    PM_RULE_SIGNAL,      // the kernel's record of the interrupted code is on the stack
    PM_RULE_ROOT,        // there is no caller
} pm_rule_kind;

enum { PM_PRESERVED = 3 };

typedef struct {
    pm_rule_kind kind;
    pm_value pc, sp, fp; // the caller's
    pm_value method;
    // In native code: how many words below the caller's sp each of the processor's `preserved`
    // registers is saved; 0 when it is still in the register.
    uint8_t saved[PM_PRESERVED];
} pm_rule;

// A frame that ends `size` bytes above `base`, with the return address as its last word.
static inline pm_rule pm_rule_of_frame(uint8_t base, int32_t size, bool has_saved_fp) {
    pm_rule rule = {PM_RULE_RETURN,
                    pm_value_at(base, size - PM_WORD),
                    pm_value_of(base, size),
                    has_saved_fp ? pm_value_at(base, size - 2 * PM_WORD) : pm_value_of(PM_FP, 0),
                    pm_value_unknown(),
                    {0}};
    return rule;
}

static inline pm_rule pm_rule_of_interpreted(void) {
    pm_rule rule = {PM_RULE_INTERPRETED,   pm_value_unknown(), pm_value_unknown(),
                    pm_value_of(PM_FP, 0), pm_value_unknown(), {0}};
    return rule;
}

G_END_DECLS
