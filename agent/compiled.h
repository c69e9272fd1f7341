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
    bool is_shortened;        // to the frames that are certain, the last of which has no line
    uint32_t next;
    const PCStackInfo *believed; // the latest record that is not strewn
    const PCStackInfo *strewn;   // see pm_compiled_checked_ranges
} pm_range;

typedef struct {
    const pm_method_info *method; // null when it cannot be named
    jint bci;                     // -1 at the method's entry, PM_BCI_UNKNOWN without a table
} pm_inline_frame;

// `compile_info` is the event's argument of that name.
pm_compiled pm_compiled_of(pm_methods *methods, const pm_method_info *method, const void *code,
                           jint size, const void *compile_info);
// Steps from a zeroed range to the first, and then to each next one. False at the end.
bool pm_compiled_next_range(const pm_compiled *compiled, pm_range *range);
// In place of a zeroed range: one from which the steps pass over the position that C2 has most
// clearly strewn over the table (doc/inlining.md). The map and the jitdump have no reader to do it.
pm_range pm_compiled_checked_ranges(const pm_compiled *compiled);
// Frame 0 is the outermost.
pm_inline_frame pm_compiled_frame(const pm_compiled *compiled, const pm_range *range,
                                  uint32_t index);

// Whether the table is known to have records between safepoints. It is not known of on-stack
// replacements, nor of C1's code without profiling.
bool pm_compiled_has_hints(const pm_compiled *compiled);
bool pm_compiled_has_inlined(const pm_compiled *compiled);
// Whether two ranges have the same methods: all of them with `whole`, else the innermost.
bool pm_range_has_same_methods(const pm_range *a, const pm_range *b, bool whole);

// Appends the inline table as the journal holds it. As evidence, it has a step for every record,
// with bytecode indexes in place of lines, and the journal gets the outline of each inlined method.
void pm_compiled_encode(const pm_compiled *compiled, bool as_evidence, pm_buffer *out);
