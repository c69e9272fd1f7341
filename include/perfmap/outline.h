// The outline of a method's bytecode: what kind of work each instruction does, and where it leads.
// The agent writes it, and the tool checks HotSpot's inline records against it.
//
// Each instruction is one byte, its size << PM_OUTLINE_KIND_BITS | its pm_bytecode_kind. A size of
// 0 follows as a number of its own. A switch then has the count of its targets. A branch or a goto
// has one. Each target is a signed distance from the instruction. Numbers are the journal's.
#pragma once

#include <stdint.h>

typedef enum {
    PM_BYTECODE_MOVE, // of constants, locals and operands: the compilers make nothing of it
    PM_BYTECODE_ARITHMETIC,
    PM_BYTECODE_MULTIPLY,
    PM_BYTECODE_DIVIDE,
    PM_BYTECODE_LOAD,  // from a field or an array
    PM_BYTECODE_STORE, // into one
    PM_BYTECODE_TYPE_CHECK,
    PM_BYTECODE_ALLOCATE,
    PM_BYTECODE_MONITOR,
    PM_BYTECODE_INVOKE,
    PM_BYTECODE_BRANCH,
    PM_BYTECODE_GOTO,
    PM_BYTECODE_SWITCH,
    PM_BYTECODE_RETURN,
    PM_BYTECODE_THROW,
    PM_BYTECODE_KINDS,
} pm_bytecode_kind;

enum { PM_OUTLINE_KIND_BITS = 4, PM_OUTLINE_SIZE_MAX = 15 };
