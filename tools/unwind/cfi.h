// Rules for native code, from its call frame information. Offsets are file offsets.
#pragma once

#include "native/module.h"
#include "unwind/facts.h"

G_BEGIN_DECLS

typedef struct pm_cfi pm_cfi;

// The module is borrowed. One without a file gives no rules.
pm_cfi *pm_cfi_new(pm_module *module);
// Does not use the module, which may be gone by then.
void pm_cfi_free(pm_cfi *cfi);

// The rule at an offset; off x86-64, only a root has one. `next`, when not null, gets the offset at
// which the rule ends.
pm_rule pm_cfi_rule(pm_cfi *cfi, uint64_t offset, uint64_t *next);
// The code around an offset as a stub, in which that offset is `at`. It has no bytes when the file
// is missing or not for x86-64.
pm_facts pm_cfi_code(pm_cfi *cfi, uint64_t offset, uint32_t *at);

G_END_DECLS
