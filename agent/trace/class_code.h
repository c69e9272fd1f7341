// The rewriting of one method's Code attribute (JVMS 4.7.3), shared by the files that do its parts.
//
// The new code is a prologue, the old instructions with a hook call before each return, and then
// the new exception handlers. Two local variables follow the old ones, which keep their numbers:
// the start time, and the value or exception that is on its way out.
#pragma once

#include "class_pool.h"
#include "class_rewrite.h"

#define PM_CODE_MALFORMED "its class file is malformed"
#define PM_CODE_NO_MEMORY "there was not enough memory to rewrite it"
#define PM_CODE_TANGLED_CONSTRUCTOR                                                                \
    "it is a constructor without one plain call of super() or this()"

// What the methods of a class share. Numbers are indices of the pool.
typedef struct {
    pm_class_pool pool;
    uint32_t major_version, this_class, super_class;
    bool has_strict_field;
    uint32_t hook, throwable, stack_overflow, frames_name;
} pm_class;

// A verification type (JVMS 4.7.4).
typedef enum {
    PM_TYPE_TOP,
    PM_TYPE_INTEGER,
    PM_TYPE_FLOAT,
    PM_TYPE_DOUBLE,
    PM_TYPE_LONG,
    PM_TYPE_NULL,
    PM_TYPE_UNINITIALIZED_THIS,
    PM_TYPE_OBJECT,
    PM_TYPE_UNINITIALIZED,
} pm_type_tag;

typedef struct {
    uint8_t tag;
    uint16_t operand;
} pm_type;

// A new exception handler, and what its frame holds besides the start time.
typedef struct {
    uint32_t offset;
    uint32_t caught;   // the class on the stack
    pm_type saved;     // PM_TYPE_TOP for nothing
    bool before_super; // `this` is not initialised yet
} pm_handler;

// One for returns, and two for each half of a constructor.
enum { PM_MAX_HANDLERS = 5 };

typedef struct {
    pm_class *owner;
    const pm_class_method *method;
    const char *refusal; // the first reason to leave the method alone

    // The old code.
    uint32_t max_stack, max_locals;
    pm_class_reader instructions, exceptions;
    // In a constructor, where the call of super() or this() starts and ends; both are the code's
    // length when there is none. In other methods both are 0.
    uint32_t super_call, super_end;

    // The new code.
    uint32_t *offsets; // by old offset, up to the length: the new one, or 0 inside an instruction
    uint32_t guards;   // entries put in front of the old exception table
    pm_handler handlers[PM_MAX_HANDLERS];
    unsigned handler_count;
} pm_class_code;

// Writes the contents of the new Code attribute. Returns null or a refusal.
const char *pm_class_code_rewrite(pm_class *owner, const pm_class_method *method, uint32_t site,
                                  pm_class_reader attribute, pm_buffer *out);

static inline void pm_class_code_refuse(pm_class_code *code, const char *reason) {
    if (code->refusal == NULL) {
        code->refusal = reason;
    }
}

// Where the old code's end, or the instruction at an old offset, is now.
static inline uint32_t pm_class_code_relocate_end(pm_class_code *code, int64_t offset) {
    if (offset < 0 || (uint64_t)offset > code->instructions.left || code->offsets[offset] == 0) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
        return 0;
    }
    return code->offsets[offset];
}

// The same, for an instruction alone.
static inline uint32_t pm_class_code_relocate(pm_class_code *code, int64_t offset) {
    return pm_class_code_relocate_end(code,
                                      (uint64_t)offset < code->instructions.left ? offset : -1);
}

// class_constructor.c: sets super_call and super_end.
void pm_class_code_find_super_call(pm_class_code *code);

// class_frames.c: the type of the method's result; PM_TYPE_TOP for void.
pm_type pm_class_code_result_type(pm_class_code *code);
// Writes a StackMapTable attribute. `old` is the old one's contents, or empty.
void pm_class_code_write_frames(pm_class_code *code, pm_class_reader old, pm_buffer *out);

// class_tables.c: writes an attribute with its offsets moved. Returns false, and writes nothing,
// for an attribute that the JVM does not define, whose offsets could not be kept right.
bool pm_class_code_write_table(pm_class_code *code, uint32_t name, pm_class_reader old,
                               pm_buffer *out);
