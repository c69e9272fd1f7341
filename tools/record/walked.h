// The words of a stack that has been walked, innermost first. They are a call chain, except that a
// frame which has no address of its own is a Java method and bytecode index packed into one word.
//
// An address lies inside its instruction: a return address has one taken off.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

// The top three bits of a word. No address has either of the last two.
typedef enum {
    PM_WORD_ADDRESS,
    PM_WORD_INTERPRETED,
    PM_WORD_JAVA, // a frame that the agent reported, which may have run in any way
} pm_word_kind;

// Below the kind are 16 bits of bytecode index, and the method's address, which is aligned to 8.
enum { PM_WORD_KIND_SHIFT = 61, PM_WORD_BCI_SHIFT = 45, PM_WORD_NO_BCI = 0xffff };

static inline pm_word_kind pm_word_kind_of(uint64_t word) {
    uint64_t kind = word >> PM_WORD_KIND_SHIFT;
    return kind <= PM_WORD_JAVA ? (pm_word_kind)kind : PM_WORD_ADDRESS;
}

// Junk that would be taken for a method becomes address 0.
static inline uint64_t pm_word_of_address(uint64_t address) {
    return pm_word_kind_of(address) == PM_WORD_ADDRESS ? address : 0;
}

static inline uint64_t pm_word_of_call(pm_word_kind kind, pm_java_call call) {
    uint64_t method = call.method >> 3;
    uint64_t bci =
        call.bci >= 0 && call.bci < PM_WORD_NO_BCI ? (uint64_t)call.bci : (uint64_t)PM_WORD_NO_BCI;
    return (uint64_t)kind << PM_WORD_KIND_SHIFT | bci << PM_WORD_BCI_SHIFT |
           (method >> PM_WORD_BCI_SHIFT == 0 ? method : 0);
}

static inline uint64_t pm_word_without_bci(uint64_t word) {
    return word | (uint64_t)PM_WORD_NO_BCI << PM_WORD_BCI_SHIFT;
}

static inline pm_java_call pm_word_call(uint64_t word) {
    int32_t bci = (int32_t)(word >> PM_WORD_BCI_SHIFT & PM_WORD_NO_BCI);
    pm_java_call call = {(word & ((UINT64_C(1) << PM_WORD_BCI_SHIFT) - 1)) << 3,
                         bci == PM_WORD_NO_BCI ? -1 : bci};
    return call;
}

G_END_DECLS
