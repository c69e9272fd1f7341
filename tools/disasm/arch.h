// The processors whose code the tool can read, whichever one it runs on, and their registers.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef enum { PM_ARCH_X86_64, PM_ARCH_AARCH64, PM_ARCH_OTHER } pm_arch;

#if defined(__x86_64__)
#define PM_ARCH_HOST PM_ARCH_X86_64
#elif defined(__aarch64__)
#define PM_ARCH_HOST PM_ARCH_AARCH64
#else
#define PM_ARCH_HOST PM_ARCH_OTHER
#endif

// From the spelling of `uname -m` or of perf. Null is the host's.
pm_arch pm_arch_of_name(const char *name);
// From ELF's `e_machine`.
pm_arch pm_arch_of_machine(uint32_t machine);

// Registers have the numbers that instructions give them, except that rbp and rsp have those of
// their AArch64 counterparts, so that most code need not know the processor.
enum {
    PM_RAX = 0,
    PM_RCX,
    PM_RDX,
    PM_RBX,
    PM_RSI = 6,
    PM_RDI,
    PM_R8,
    PM_R9,
    PM_R10,
    PM_R11,
    PM_R12,
    PM_R13,
    PM_R14,
    PM_R15,
    PM_FP = 29,
    PM_LR = 30, // AArch64's link register
    PM_SP = 31,
    PM_REGISTERS,
    PM_NO_REGISTER = UINT8_MAX,
};

G_END_DECLS
