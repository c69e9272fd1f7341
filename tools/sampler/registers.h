// The user registers that samples hold, on the processor that the tool is built for.
#pragma once

#include <asm/perf_regs.h>
#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

#ifdef __x86_64__
// All but the data segment registers, which Linux refuses.
#define PM_SAMPLED_MASK UINT64_C(0xff0fff)
enum { PM_SAMPLED_COUNT = 20, PM_SAMPLED_SP = PERF_REG_X86_SP, PM_SAMPLED_PC = PERF_REG_X86_IP };
#else
#define PM_SAMPLED_MASK UINT64_C(0x1ffffffff)
enum {
    PM_SAMPLED_COUNT = 33,
    PM_SAMPLED_SP = PERF_REG_ARM64_SP,
    PM_SAMPLED_PC = PERF_REG_ARM64_PC
};
#endif

// Where the register at `index` of a sample is among the words of the kernel's struct pt_regs.
static inline unsigned pm_sampled_register_slot(unsigned index) {
#ifdef __x86_64__
    // ax, bx, cx, dx, si, di, bp, sp, ip, flags, cs, ss, and r8 to r15
    static const uint8_t slots[PM_SAMPLED_COUNT] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18,
                                                    17, 20, 9,  8,  7,  6,  3, 2,  1,  0};
    return slots[index];
#else
    return index;
#endif
}

G_END_DECLS
