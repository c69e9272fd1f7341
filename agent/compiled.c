#include "compiled.h"

// The journal leaves out frames that are inlined deeper than this; HotSpot forces at most 100.
// The written stack must stay under a page: perf ends a stack copy at an untouched one.
enum { DEPTH_LIMIT = 128 };
// No prologue takes more bytes, with its checks and C1's counters.
enum { PROLOGUE_LIMIT = 192 };
// A position is strewn when it stands among strangers this often, and in one of this many records.
enum { STRAY_LIMIT = 4, STRAY_SHARE = 16, STRAY_BUCKETS = 61 };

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

// A record at the method's entry is never a safepoint's, unless it takes a lock there.
bool pm_compiled_has_hints(const pm_compiled *compiled) {
    enum { PROLOGUE_RECORDS = 4 };
    for (uint32_t i = 0; i < compiled->stack_count && i < PROLOGUE_RECORDS; i++) {
        const PCStackInfo *stack = &compiled->stacks[i];
        if (stack->numstackframes == 1 && stack->bcis[0] == PM_BCI_ENTRY) {
            return (const uint8_t *)stack->pc - compiled->code <= PROLOGUE_LIMIT;
        }
    }
    return false;
}

bool pm_compiled_has_inlined(const pm_compiled *compiled) {
    for (uint32_t i = 0; i < compiled->stack_count; i++) {
        if (compiled->stacks[i].numstackframes > 1) {
            return true;
        }
    }
    return false;
}

// HotSpot lists the innermost frame first.
static jint from_outermost(const PCStackInfo *stack, uint32_t index) {
    return stack->numstackframes - 1 - (jint)index;
}

// How many frames two records share, from the outermost on. The last may differ in its bytecode.
static uint32_t shared_depth(const PCStackInfo *a, const PCStackInfo *b) {
    uint32_t depth = 0;
    while (from_outermost(a, depth) >= 0 && from_outermost(b, depth) >= 0 &&
           a->methods[from_outermost(a, depth)] == b->methods[from_outermost(b, depth)]) {
        depth++;
        if (a->bcis[from_outermost(a, depth - 1)] != b->bcis[from_outermost(b, depth - 1)]) {
            break;
        }
    }
    return depth;
}

static bool is_same_scope(const PCStackInfo *a, const PCStackInfo *b) {
    return a->numstackframes == b->numstackframes && a->numstackframes > 0 &&
           shared_depth(a, b) == (uint32_t)a->numstackframes;
}

static bool is_same_position(const PCStackInfo *a, const PCStackInfo *b) {
    return b != NULL && is_same_scope(a, b) && a->bcis[0] == b->bcis[0];
}

static bool is_stray(const pm_compiled *compiled, uint32_t index) {
    const PCStackInfo *stack = &compiled->stacks[index];
    return index > 0 && index + 1 < compiled->stack_count && stack->numstackframes > 0 &&
           !is_same_scope(stack, stack - 1) && !is_same_scope(stack, stack + 1);
}

// Counts the strays in a few buckets by position. A strewn position outnumbers all else in its own.
pm_range pm_compiled_checked_ranges(const pm_compiled *compiled) {
    struct {
        const PCStackInfo *stack;
        uint32_t lead;
    } buckets[STRAY_BUCKETS] = {0}, *best = buckets;
    for (uint32_t i = 0; i < compiled->stack_count; i++) {
        const PCStackInfo *stack = &compiled->stacks[i];
        if (!is_stray(compiled, i)) {
            continue;
        }
        size_t at =
            ((uintptr_t)stack->methods[0] / sizeof(void *) * 31 + (uint32_t)stack->bcis[0]) %
            STRAY_BUCKETS;
        if (buckets[at].lead == 0) {
            buckets[at].stack = stack;
        }
        buckets[at].lead += is_same_position(stack, buckets[at].stack) ? 1 : (uint32_t)-1;
        best = buckets[at].lead > best->lead ? &buckets[at] : best;
    }
    bool is_strewn = best->lead >= STRAY_LIMIT && best->lead >= compiled->stack_count / STRAY_SHARE;
    return (pm_range){.strewn = is_strewn ? best->stack : NULL};
}

// A strewn record says nothing, so the code gets what the records on its two sides agree on.
static void pass_over(const pm_compiled *compiled, pm_range *range) {
    uint32_t next = range->next;
    while (next < compiled->stack_count &&
           is_same_position(&compiled->stacks[next], range->strewn)) {
        next++;
    }
    const PCStackInfo *after = next < compiled->stack_count ? &compiled->stacks[next] : NULL;
    uint32_t shared =
        range->believed != NULL && after != NULL ? shared_depth(range->believed, after) : 0;
    range->stack = shared > 0 ? after : range->stack;
    range->depth = shared > 0 ? shared : 1;
    range->is_shortened = shared == 0 || !is_same_scope(range->believed, after);
}

// An entry's pc is the end of its range, not the start (debugInfoRec.cpp).
bool pm_compiled_next_range(const pm_compiled *compiled, pm_range *range) {
    range->start = range->end;
    range->is_shortened = false;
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
            if (is_same_position(stack, range->strewn)) {
                pass_over(compiled, range);
            } else {
                range->believed = stack;
            }
            return true;
        }
    }
    range->end = compiled->size;
    range->depth = 1;
    range->stack = NULL;
    return true;
}

static jmethodID method_at(const pm_range *range, uint32_t index) {
    return index > 0 ? range->stack->methods[from_outermost(range->stack, index)] : NULL;
}

static jint bci_at(const pm_range *range, uint32_t index) {
    if (range->stack == NULL || (range->is_shortened && index + 1 == range->depth)) {
        return PM_BCI_UNKNOWN;
    }
    jint bci = range->stack->bcis[from_outermost(range->stack, index)];
    return bci > PM_BCI_UNKNOWN ? bci : PM_BCI_UNKNOWN;
}

bool pm_range_has_same_methods(const pm_range *a, const pm_range *b, bool whole) {
    if (!whole) {
        return method_at(a, a->depth - 1) == method_at(b, b->depth - 1);
    }
    uint32_t depth = 0;
    while (a->depth == b->depth && depth < a->depth && method_at(a, depth) == method_at(b, depth)) {
        depth++;
    }
    return depth == a->depth;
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
    uint32_t place; // as written
} written_frame;

// The stack as the table's reader has it after the steps so far.
typedef struct {
    written_frame frames[DEPTH_LIMIT];
    uint32_t depth, offset;
    bool as_evidence;
} written_stack;

static uint32_t place_of(const written_stack *stack, const pm_method_info *method, jint bci) {
    if (stack->as_evidence) {
        return (uint32_t)(bci - PM_BCI_UNKNOWN);
    }
    return method != NULL ? pm_line_of(method->lines, method->line_count, bci) : 0;
}

static uint32_t number_of(const written_frame *frame) {
    return frame->method != NULL ? frame->method->id : UINT32_MAX;
}

// How many written frames stay for `range`. The last of them may have a new place.
static uint32_t keep_frames(written_stack *stack, const pm_range *range, int32_t *change) {
    uint32_t kept = 0;
    *change = 0;
    while (kept < range->depth && kept < stack->depth && *change == 0 &&
           stack->frames[kept].id == method_at(range, kept)) {
        written_frame *frame = &stack->frames[kept];
        jint bci = bci_at(range, kept++);
        if (bci != frame->bci) {
            uint32_t place = place_of(stack, frame->method, bci);
            *change = (int32_t)(place - frame->place);
            frame->bci = bci;
            frame->place = place;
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
    int32_t change = 0;
    uint32_t kept = keep_frames(stack, range, &change);
    uint32_t depth = range->depth < DEPTH_LIMIT ? range->depth : DEPTH_LIMIT;
    if (change == 0 && kept == stack->depth && kept == depth && !stack->as_evidence) {
        return;
    }
    pm_buffer_add_varint(out, range->start - stack->offset);
    add_counts(out, stack->depth - kept, depth - kept);
    pm_buffer_add_zigzag(out, change);
    for (uint32_t i = kept; i < depth; i++) {
        pm_inline_frame frame = pm_compiled_frame(compiled, range, i);
        written_frame *written = &stack->frames[i];
        *written = (written_frame){method_at(range, i), frame.method, frame.bci,
                                   place_of(stack, frame.method, frame.bci)};
        pm_buffer_add_zigzag(out, (int32_t)(number_of(written) - number_of(written - 1)));
        pm_buffer_add_varint(out, written->place);
        if (stack->as_evidence && frame.method != NULL) {
            pm_methods_add_outline(compiled->methods, written->id, frame.method);
        }
    }
    stack->depth = depth;
    stack->offset = range->start;
}

void pm_compiled_encode(const pm_compiled *compiled, bool as_evidence, pm_buffer *out) {
    written_stack stack;
    stack.frames[0] = (written_frame){.method = compiled->method, .bci = PM_BCI_UNKNOWN};
    stack.depth = 1;
    stack.offset = 0;
    stack.as_evidence = as_evidence;
    for (pm_range range = {0}; pm_compiled_next_range(compiled, &range);) {
        add_step(compiled, &stack, &range, out);
    }
}
