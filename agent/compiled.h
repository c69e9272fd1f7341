// One compiled method and its inline ranges. Valid only during its CompiledMethodLoad event.
//
//     for (pm_range range = {0}; pm_compiled_next_range(compiled, &range);) {
//         for (uint32_t i = 0; i < range.depth; i++) {
//             pm_inline_frame frame = pm_compiled_frame(compiled, &range, i);
#pragma once

#include "methods.h"

#include <jvmticmlr.h>
#include <stdbool.h>

typedef struct {
    pm_methods *methods;
    const pm_method_info *method; // the outermost; never null
    const uint8_t *code;
    uint32_t size;
    const PCStackInfo *stacks;
    uint32_t stack_count;
} pm_compiled;

// Code that has one stack of inlined methods. Ranges are in order, are never empty, and together
// cover the code. Neighbours may have equal stacks.
typedef struct {
    uint32_t start, end;      // offsets in the code
    uint32_t depth;           // at least 1
    const PCStackInfo *stack; // null where only the outermost method is known
    uint32_t next;
} pm_range;

typedef struct {
    const pm_method_info *method; // null when it cannot be named
    jint bci;                     // -1 at the method's entry, PM_BCI_UNKNOWN without a table
} pm_inline_frame;

enum { PM_BCI_UNKNOWN = -2 };

// `compile_info` is the event's argument of that name.
pm_compiled pm_compiled_of(pm_methods *methods, const pm_method_info *method, const void *code,
                           jint size, const void *compile_info);
// Steps from a zeroed range to the first, and then to each next one. False at the end.
bool pm_compiled_next_range(const pm_compiled *compiled, pm_range *range);
// Frame 0 is the outermost.
pm_inline_frame pm_compiled_frame(const pm_compiled *compiled, const pm_range *range,
                                  uint32_t index);

// Appends the inline table as the journal holds it.
void pm_compiled_encode(const pm_compiled *compiled, pm_buffer *out);
