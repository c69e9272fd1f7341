// Stands in for the journal reader, so that a test or fuzzer can lay out code as it likes. Linking
// fake_jit.c replaces the functions of jit/jit.h that the unwinder calls.
#pragma once

#include "unwind/unwind.h"

G_BEGIN_DECLS

enum { FAKE_CODES = 8, FAKE_METHODS = 4 };

struct pm_method {
    uint64_t address, bytecodes;
    uint32_t bytecodes_size;
    const char *name;
};

struct pm_jit {
    pm_jit_identity identity;
    pm_code codes[FAKE_CODES];
    uint64_t unloaded[FAKE_CODES]; // when each code is gone; 0 for never
    pm_method methods[FAKE_METHODS];
    pm_method compiled[FAKE_CODES]; // the method of each code
    pm_java_frame frame;
};

// A process that has only this generated code.
pm_unwind_target fake_target(pm_jit *jit);

G_END_DECLS
