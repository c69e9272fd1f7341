// A waiting thread's kernel frames without BPF. /proc has them by name, and only for root.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_kernel_addresses pm_kernel_addresses;

// `kallsyms` is the text of /proc/kallsyms, which it takes over.
pm_kernel_addresses *pm_kernel_addresses_new(char *kallsyms);
void pm_kernel_addresses_free(pm_kernel_addresses *addresses);

// Fills `chain` from the text of a thread's `stack` file, with an address in each function that is
// known, innermost first. Returns their number.
uint32_t pm_kernel_addresses_of_stack(pm_kernel_addresses *addresses, const char *stack,
                                      uint64_t *chain, uint32_t room);

G_END_DECLS
