// Kernel code that is made at run time, such as BPF programs. The recording itself names it.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_kernel_code pm_kernel_code;

pm_kernel_code *pm_kernel_code_new(void);
void pm_kernel_code_free(pm_kernel_code *code);

void pm_kernel_code_add(pm_kernel_code *code, uint64_t start, uint64_t size, const char *name);
// The name at an address, or null. Kernel frames are named without regard to time, so an address
// that has had several names is ambiguous.
const char *pm_kernel_code_find(const pm_kernel_code *code, uint64_t address);

G_END_DECLS
