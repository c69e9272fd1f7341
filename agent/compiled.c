#include "compiled.h"

// The journal leaves out frames that are inlined deeper than this; HotSpot forces at most 100.
// The written stack must stay under a page: perf ends a stack copy at an untouched one.
enum { DEPTH_LIMIT = 128 };

pm_compiled pm_compiled_of(pm_methods *methods, const pm_method_info *method, const void *code,
                           jint size, const void *compile_info) {
    pm_compiled compiled = {
        .methods = methods, .method = method, .code = code, .size = (uint32_t)size};
    for (const jvmtiCompiledMethodLoadRecordHeader *header = compile_info; header != NULL;
         header = header->next) {
        if (header->kind == JVMTI_CMLR_INLINE_INFO) {
            const jvmtiCompiledMethodLoadInlineRecord *record = (const void *)header;
            compiled.stacks = record->pcinfo;
            compiled.stack_count = (uint32_t)record->numpcs;
        }
    }
    return compiled;
}

// An entry's pc is the end of its range, not the start (debugInfoRec.cpp).
bool pm_compiled_next_range(const pm_compiled *compiled, pm_range *range) {
    range->start = range->end;
    if (range->start >= compiled->size) {
        return false;
    }
    while (range->next < compiled->stack_count) {
        const PCStackInfo *stack = &compiled->stacks[range->next++];
        intptr_t end = (intptr_t)stack->pc - (intptr_t)compiled->code;
        if (end > range->start && stack->numstackframes > 0) {
            range->end = end < compiled->size ? (uint32_t)end : compiled->size;
            range->depth = (uint32_t)stack->numstackframes;
            range->stack = stack;
            return true;
        }
    }
    range->end = compiled->size;
    range->depth = 1;
    range->stack = NULL;
    return true;
}

// HotSpot lists the innermost frame first.
static jmethodID method_at(const pm_range *range, uint32_t index) {
    return index > 0 ? range->stack->methods[range->depth - 1 - index] : NULL;
}

static jint bci_at(const pm_range *range, uint32_t index) {
    return range->stack != NULL ? range->stack->bcis[range->depth - 1 - index] : PM_BCI_UNKNOWN;
}

pm_inline_frame pm_compiled_frame(const pm_compiled *compiled, const pm_range *range,
                                  uint32_t index) {
    return (pm_inline_frame){index > 0 ? pm_methods_get(compiled->methods, method_at(range, index))
                                       : compiled->method,
                             bci_at(range, index)};
}

typedef struct {
    jmethodID id; // null for the outermost
    const pm_method_info *method;
    jint bci;
    uint32_t line;
} written_frame;

// The stack as the table's reader has it after the steps so far.
typedef struct {
    written_frame frames[DEPTH_LIMIT];
    uint32_t depth, offset;
} written_stack;

static uint32_t line_of(const pm_method_info *method, jint bci) {
    return method != NULL ? pm_line_of(method->lines, method->line_count, bci) : 0;
}

static uint32_t number_of(const written_frame *frame) {
    return frame->method != NULL ? frame->method->id : UINT32_MAX;
}

// How many written frames stay for `range`. The last of them may have a new line.
static uint32_t keep_frames(written_stack *stack, const pm_range *range, int32_t *line_change) {
    uint32_t kept = 0;
    *line_change = 0;
    while (kept < range->depth && kept < stack->depth && *line_change == 0 &&
           stack->frames[kept].id == method_at(range, kept)) {
        written_frame *frame = &stack->frames[kept];
        jint bci = bci_at(range, kept++);
        if (bci != frame->bci) {
            uint32_t line = line_of(frame->method, bci);
            *line_change = (int32_t)(line - frame->line);
            frame->bci = bci;
            frame->line = line;
        }
    }
    return kept;
}

static void add_counts(pm_buffer *out, uint32_t pops, uint32_t pushes) {
    bool many_pops = pops >= PM_STEP_POP_MAX;
    bool many_pushes = pushes >= PM_STEP_PUSH_MAX;
    pm_buffer_add_varint(out, (many_pops ? PM_STEP_POP_MAX : pops) |
                                  (many_pushes ? PM_STEP_PUSH_MAX : pushes) << PM_STEP_PUSH_SHIFT);
    if (many_pops) {
        pm_buffer_add_varint(out, pops - PM_STEP_POP_MAX);
    }
    if (many_pushes) {
        pm_buffer_add_varint(out, pushes - PM_STEP_PUSH_MAX);
    }
}

static void add_step(const pm_compiled *compiled, written_stack *stack, const pm_range *range,
                     pm_buffer *out) {
    int32_t line_change = 0;
    uint32_t kept = keep_frames(stack, range, &line_change);
    uint32_t depth = range->depth < DEPTH_LIMIT ? range->depth : DEPTH_LIMIT;
    if (line_change == 0 && kept == stack->depth && kept == depth) {
        return;
    }
    pm_buffer_add_varint(out, range->start - stack->offset);
    add_counts(out, stack->depth - kept, depth - kept);
    pm_buffer_add_zigzag(out, line_change);
    for (uint32_t i = kept; i < depth; i++) {
        pm_inline_frame frame = pm_compiled_frame(compiled, range, i);
        written_frame *written = &stack->frames[i];
        *written = (written_frame){method_at(range, i), frame.method, frame.bci,
                                   line_of(frame.method, frame.bci)};
        pm_buffer_add_zigzag(out, (int32_t)(number_of(written) - number_of(written - 1)));
        pm_buffer_add_varint(out, written->line);
    }
    stack->depth = depth;
    stack->offset = range->start;
}

void pm_compiled_encode(const pm_compiled *compiled, pm_buffer *out) {
    written_stack stack;
    stack.frames[0] = (written_frame){.method = compiled->method, .bci = PM_BCI_UNKNOWN};
    stack.depth = 1;
    stack.offset = 0;
    for (pm_range range = {0}; pm_compiled_next_range(compiled, &range);) {
        add_step(compiled, &stack, &range, out);
    }
}
