// The symbols of the recorded kernel and its modules. A pm_kernel belongs to one thread at a time.
#pragma once

#include "native/module.h"

G_BEGIN_DECLS

typedef struct pm_kernel pm_kernel;

// `kallsyms` is the user's file, or null for the running kernel's. `origin` is borrowed.
pm_kernel *pm_kernel_new(const char *kallsyms, const pm_origin *origin);
void pm_kernel_free(pm_kernel *kernel);

// Adds a recorded mapping of the kernel or of a module. Call it before any look-up.
void pm_kernel_add_mapping(pm_kernel *kernel, const char *path, uint64_t start, uint64_t size,
                           uint64_t offset, const pm_build_id *build_id);
// Starts reading the symbols on another thread, because that is slow. Look-ups wait for it.
void pm_kernel_prefetch(pm_kernel *kernel);
// The function at a recorded address, or null. It lives as long as the pm_kernel.
const char *pm_kernel_symbol(pm_kernel *kernel, uint64_t address);
// What to show for an address without a symbol: `[kernel]`, or a module as in `[ext4]`.
const char *pm_kernel_module(const pm_kernel *kernel, uint64_t address);
// Why look-ups gave no names, with the remedy; else null.
const char *pm_kernel_problem(const pm_kernel *kernel);

// Writes the symbols that were used, if any, as a file for --kallsyms that names its kernel.
bool pm_kernel_save(const pm_kernel *kernel, const char *path, GError **error);

G_END_DECLS
