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
// The whole file as a stub; it has no bytes unless it is for x86-64.
const pm_facts *pm_cfi_code(const pm_cfi *cfi);

G_END_DECLS
