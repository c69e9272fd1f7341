// Writes the unwind facts (perfmap/unwind.h) of HotSpot's x86-64 code. On other processors there
// are none. These functions only read the code, and keep no state.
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
    uint32_t original_pc; // a deoptimised frame's slot for it, in bytes above rsp
} pm_method_shape;

void pm_unwind_facts_of_method(const pm_method_shape *shape, pm_hotspot_code *code);
// `start` has `code->size` bytes.
void pm_unwind_facts_of_stub(const char *name, const uint8_t *start, uint32_t frame_words,
                             pm_hotspot_code *code);

#ifdef __cplusplus
}
#endif
