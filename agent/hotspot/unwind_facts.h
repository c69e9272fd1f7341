// Writes the unwind facts (perfmap/unwind.h) of HotSpot's code. These functions only read the code,
// and keep no state.
#pragma once

#include "hotspot/hotspot.h"

#ifdef __cplusplus
extern "C" {
#endif

// What HotSpot says of a compiled method. Offsets are below `size`, and 0 where there is none.
typedef struct {
    const uint8_t *code;
    uint32_t size;
    bool is_wrapper;      // of a native method
    uint32_t frame_words; // with the return address
    uint32_t entry;       // not 0 in an on-stack replacement
    uint32_t frame_complete;
    uint32_t stubs, exception_handler, deopt_handlers[2];
    uint32_t original_pc; // a deoptimised frame's slot for it, in bytes above the stack pointer
} pm_method_shape;

// What knows one processor's instructions.
typedef struct pm_code_reader pm_code_reader;
extern const pm_code_reader pm_x86_64_reader, pm_aarch64_reader;

void pm_unwind_facts_of_method(const pm_code_reader *reader, const pm_method_shape *shape,
                               pm_hotspot_code *code);
// `start` has `code->size` bytes.
void pm_unwind_facts_of_stub(const pm_code_reader *reader, const char *name, const uint8_t *start,
                             uint32_t frame_words, pm_hotspot_code *code);

#ifdef __cplusplus
}
#endif
