// A sample's registers and its copy of the stack.
#pragma once

#include "base/cursor.h"
#include "unwind/processor.h"
#include "unwind/unwind.h"

G_BEGIN_DECLS

typedef struct {
    uint64_t pc;
    uint64_t values[PM_REGISTERS];
    uint32_t known; // a bit for each of `values`
} pm_registers;

typedef struct {
    uint64_t start; // the address of the first byte
    const uint8_t *bytes;
    const uint8_t *holes; // as in pm_sample
    uint32_t size;
    uint32_t fetched; // bytes asked into the processor's cache
    bool overrun;     // a read failed only because the copy is too short
} pm_stack_view;

static inline bool pm_stack_view_read(pm_stack_view *stack, uint64_t address, uint64_t *word) {
    // No frame is larger; an address further away is junk.
    const uint64_t max_frame = 1 << 20;
    uint64_t offset = address - stack->start;
    if (G_UNLIKELY(offset >= stack->size || stack->size - offset < PM_WORD)) {
        stack->overrun |= offset < stack->size + max_frame;
        return false;
    }
    if (stack->holes != NULL) {
        uint64_t page = (offset + stack->start % PM_STACK_PAGE) / PM_STACK_PAGE;
        if ((stack->holes[page / CHAR_BIT] >> page % CHAR_BIT & 1) != 0) {
            return false;
        }
    }
    *word = pm_word_at(stack->bytes + offset, 0);
    return true;
}

// Each step's address depends on the last one's result, and the copy has never been read. Without
// this, every frame would wait for memory.
static inline void pm_stack_view_fetch_ahead(pm_stack_view *stack, uint64_t sp) {
    enum { LINE = 64, AHEAD = 1024 };
    uint64_t until = MIN(sp - stack->start + AHEAD, stack->size);
    for (; stack->fetched < until; stack->fetched += LINE) {
        __builtin_prefetch(stack->bytes + stack->fetched);
    }
}

static inline bool pm_registers_have(const pm_registers *registers, unsigned number) {
    return number < PM_REGISTERS && (registers->known >> number & 1) != 0;
}

static inline bool pm_stack_view_evaluate(pm_stack_view *stack, const pm_registers *registers,
                                          const pm_value *value, uint64_t *result) {
    if (!pm_registers_have(registers, value->base)) {
        return false;
    }
    uint64_t word = registers->values[value->base] + (uint64_t)(int64_t)value->offsets[0];
    for (size_t i = 1; i <= value->loads; i++) {
        if (!pm_stack_view_read(stack, word, &word)) {
            return false;
        }
        word += (uint64_t)(int64_t)value->offsets[i];
    }
    *result = word;
    return true;
}

// Sets the registers of the sampled instruction. They start out all zero.
void pm_registers_of_sample(const pm_processor *processor, const pm_stack_copy *copy,
                            pm_registers *registers);
// Replaces the registers at the end of a signal's handler by those of the code that it interrupted.
bool pm_registers_of_signal(const pm_processor *processor, pm_stack_view *stack,
                            pm_registers *registers);

G_END_DECLS
