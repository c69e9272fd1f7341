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

// The offsets for which a rule holds, the end excluded. It may also take in earlier epilogues.
typedef struct {
    uint64_t start, end;
} pm_cfi_span;

// Null when the file is missing, or for a processor whose frames cannot be passed.
const pm_processor *pm_cfi_processor(const pm_cfi *cfi);
// The rule that the tables give; without a processor, only a root has one. `span` may be null.
pm_rule pm_cfi_rule(pm_cfi *cfi, uint64_t offset, pm_cfi_span *span);
// The rule that the instructions give, for code without tables.
pm_rule pm_cfi_follow(pm_cfi *cfi, uint64_t offset);
// The code around an offset as a stub, in which that offset is `at`. It has no bytes when there is
// no processor.
pm_facts pm_cfi_code(pm_cfi *cfi, uint64_t offset, uint32_t *at);

G_END_DECLS
