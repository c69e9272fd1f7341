// The unwind facts of a piece of code, which the agent writes and the tool reads. Numbers
// are unsigned LEB128, and offsets count from the code's start. The first number is a
// pm_facts_kind, plus PM_FACTS_AARCH64 unless the code is for x86-64:
//
//   PM_FACTS_METHOD       frame size in words, with the return address
//                         1 when the frame pointer (fp) points at the frame, else 0
//                         offsets of the two deoptimisation handlers; 0 for none
//                         where a deoptimised frame keeps its real address, in bytes above sp
//                         to the end, marks: (bytes since the last mark << PM_PHASE_BITS) |
//                         pm_phase
//   PM_FACTS_STUB,
//   PM_FACTS_ADAPTER,
//   PM_FACTS_INTERPRETER  frame size in words; 0 when HotSpot has none
//                         to the end, the code itself, less unused space at its end
//   PM_FACTS_FRAMELESS    nothing
//
// Methods are many and regular, so they are summarised. Stubs are few and each is different, so the
// tool reads their instructions.
#pragma once

#include <stdbool.h>
#include <string.h>

typedef enum {
    PM_FACTS_METHOD = 1,
    PM_FACTS_STUB,
    PM_FACTS_ADAPTER, // between the interpreter's and the compilers' calling conventions
    PM_FACTS_INTERPRETER,
    PM_FACTS_FRAMELESS, // never touches sp or fp
} pm_facts_kind;

enum { PM_FACTS_AARCH64 = 16 };

// An adapter from an ahead-of-time cache is named after its arguments alone: `LI(0xba)`.
static inline bool pm_is_cached_adapter(const char *name) {
    const char *rest = name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return strncmp(rest, "(0x", strlen("(0x")) == 0;
}

// How much of a compiled method's frame exists, from one mark to the next.
typedef enum {
    PM_PHASE_NO_FRAME,  // as just after the call; also before the first mark
    PM_PHASE_PUSHED,    // the caller's fp is at sp, and still in the register
    PM_PHASE_LINKED,    // the caller's fp is at sp, and the register has changed
    PM_PHASE_ALLOCATED, // the frame has its size, and no register of the caller has changed
    PM_PHASE_LINKING,   // the frame is whole, but fp does not point at it yet
    PM_PHASE_BODY,      // the frame is whole
    PM_PHASE_UNKNOWN,   // a prologue of an unknown form
    PM_PHASE_CALLING,   // a stub that the method itself has called, on its way to the interpreter
    PM_PHASE_MOVED, // the frame is whole, with sp below it; the next number says by how many bytes
} pm_phase;

#define PM_PHASE_BITS 4

// How HotSpot encodes the x86-64 instructions that link a frame.
#define PM_PUSH_RBP "\x55"
#define PM_MOV_RBP_RSP "\x48\x8b\xec"
