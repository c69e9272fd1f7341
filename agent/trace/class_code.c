#include "class_code.h"
#include "class_instruction.h"

#include <stdlib.h>

enum {
    NEW_LOCALS = 4,
    NEW_STACK = 4,
    EXCEPTION_ENTRY_SIZE = 8,
    FIRST_VERSION_WITH_FRAMES = 50,
    HUGE_METHOD = 8000, // HotSpot's HugeMethodLimit
    MAX_LAYOUT_ROUNDS = 16,
};

// The order of the typed load, store and return opcodes.
typedef enum { KIND_INT, KIND_LONG, KIND_FLOAT, KIND_DOUBLE, KIND_REFERENCE, KIND_VOID } value_kind;

typedef struct {
    pm_class_code code;
    uint32_t site; // in the pool
    pm_type result;
    bool *widened; // by old offset: a goto or jsr that now needs 32 bits
    pm_buffer body;
    pm_buffer first_entries, last_entries; // of the exception table, around the old ones
} rewriter;

static value_kind kind_of(pm_type type) {
    static const value_kind kinds[] = {
        [PM_TYPE_TOP] = KIND_VOID,    [PM_TYPE_INTEGER] = KIND_INT,
        [PM_TYPE_FLOAT] = KIND_FLOAT, [PM_TYPE_DOUBLE] = KIND_DOUBLE,
        [PM_TYPE_LONG] = KIND_LONG,   [PM_TYPE_OBJECT] = KIND_REFERENCE,
    };
    return kinds[type.tag];
}

static uint32_t here(const rewriter *self) {
    return (uint32_t)self->body.size;
}

static void emit(rewriter *self, uint32_t opcode, unsigned operand_size, uint32_t operand) {
    pm_class_write(&self->body, 1, opcode);
    pm_class_write(&self->body, operand_size, operand);
}

static void emit_local(rewriter *self, uint32_t opcode, uint32_t slot) {
    if (slot > UINT8_MAX) {
        emit(self, PM_OP_WIDE, 0, 0);
    }
    emit(self, opcode, slot > UINT8_MAX ? 2 : 1, slot);
}

// `opcode` is PM_OP_ILOAD or PM_OP_ISTORE.
static void emit_saved(rewriter *self, uint32_t opcode, value_kind kind) {
    if (kind != KIND_VOID) {
        emit_local(self, opcode + kind, self->code.max_locals + 2);
    }
}

static void add_entry(pm_buffer *table, uint32_t start, uint32_t end, uint32_t handler,
                      uint32_t caught) {
    pm_class_write(table, 4, start << 16 | end);
    pm_class_write(table, 4, handler << 16 | caught);
}

static void emit_hook(rewriter *self, pm_hook_event event) {
    emit(self, PM_OP_LDC_W, 2, self->site);
    emit(self, PM_OP_ICONST_0 + event, 0, 0);
    if (event == PM_HOOK_ENTER) {
        emit(self, PM_OP_LCONST_0, 0, 0);
    } else {
        emit_local(self, PM_OP_ILOAD + KIND_LONG, self->code.max_locals);
    }
    emit(self, PM_OP_INVOKESTATIC, 2, self->code.owner->hook);
}

static void emit_prologue(rewriter *self) {
    emit_hook(self, PM_HOOK_ENTER);
    emit_local(self, PM_OP_ISTORE + KIND_LONG, self->code.max_locals);
}

// Puts the outgoing value aside, calls the hook and leaves by `opcode`. Sets `call` to the range
// that needs a guard against stack overflow.
static void emit_exit(rewriter *self, value_kind kind, uint32_t opcode, uint32_t call[2]) {
    emit_saved(self, PM_OP_ISTORE, kind);
    call[0] = here(self);
    emit_hook(self, opcode == PM_OP_ATHROW ? PM_HOOK_THROW : PM_HOOK_RETURN);
    call[1] = here(self);
    emit(self, PM_OP_POP2, 0, 0);
    emit_saved(self, PM_OP_ILOAD, kind);
    emit(self, opcode, 0, 0);
}

// The guard of all returns is the first thing after the old code.
static void emit_return(rewriter *self, uint32_t opcode) {
    pm_class_code *code = &self->code;
    value_kind kind = kind_of(self->result);
    if (opcode != PM_OP_IRETURN + kind) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
    }
    uint32_t call[2];
    emit_exit(self, kind, opcode, call);
    add_entry(&self->first_entries, call[0], call[1], code->offsets[code->instructions.left],
              code->owner->stack_overflow);
    code->guards++;
}

// Jumps keep their old distances until patch_jumps.
static void emit_instruction(rewriter *self, const pm_class_instruction *at) {
    if (pm_class_instruction_is_return(at)) {
        emit_return(self, at->opcode);
    } else if (self->widened[at->offset]) {
        emit(self, at->opcode == PM_OP_GOTO ? PM_OP_GOTO_W : PM_OP_JSR_W, 4, 0);
    } else {
        emit(self, at->opcode,
             pm_class_instruction_is_switch(at) ? pm_switch_padding(here(self)) : 0, 0);
        pm_class_write_bytes(&self->body, at->operands.at, at->operands.left);
    }
}

// Returns whether the old code's end stayed where the round before had put it.
static bool emit_body(rewriter *self) {
    pm_class_code *code = &self->code;
    self->body.size = self->first_entries.size = 0;
    code->guards = 0;
    emit_prologue(self);
    pm_class_instruction at = {0};
    while (pm_class_instruction_next(&at, code->instructions)) {
        code->offsets[at.offset] = here(self);
        emit_instruction(self, &at);
    }
    if (at.end != code->instructions.left) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
    }
    bool settled = code->offsets[at.end] == here(self);
    code->offsets[at.end] = here(self);
    return settled;
}

// Returns false when the jump has to be widened first.
static bool patch_jump(rewriter *self, const pm_class_instruction *at, uint32_t jump) {
    pm_class_code *code = &self->code;
    uint32_t from = code->offsets[at->offset];
    int64_t distance =
        (int64_t)pm_class_code_relocate(code, pm_class_instruction_jump_target(at, jump)) - from;
    bool is_short = pm_class_instruction_is_short_jump(at) && !self->widened[at->offset];
    if (is_short && (distance < INT16_MIN || distance > INT16_MAX)) {
        // A wide form of a conditional jump would need a frame whose types are not known.
        if (at->opcode != PM_OP_GOTO && at->opcode != PM_OP_JSR) {
            pm_class_code_refuse(code, "a conditional jump in it would exceed 32 KiB");
        }
        self->widened[at->offset] = true;
        return false;
    }
    size_t operands = from + 1 + (pm_class_instruction_is_switch(at) ? pm_switch_padding(from) : 0);
    pm_class_patch(&self->body, operands + pm_class_instruction_jump_position(at, jump),
                   is_short ? 2 : 4, (uint32_t)distance);
    return true;
}

static bool patch_jumps(rewriter *self) {
    bool all_fit = true;
    for (pm_class_instruction at = {0}; pm_class_instruction_next(&at, self->code.instructions);) {
        for (uint32_t jump = 0; jump < at.jump_count; jump++) {
            all_fit &= patch_jump(self, &at, jump);
        }
    }
    return all_fit;
}

// Widening one jump moves the others, so the code is laid out until nothing moves.
static void lay_out(rewriter *self) {
    for (int round = 0; round < MAX_LAYOUT_ROUNDS && self->code.refusal == NULL; round++) {
        bool settled = emit_body(self);
        if (self->body.failed) {
            pm_class_code_refuse(&self->code, PM_CODE_NO_MEMORY);
        } else if (patch_jumps(self) && settled) {
            return;
        }
    }
    pm_class_code_refuse(&self->code, "too many jumps in it would exceed 32 KiB");
}

static void begin_handler(rewriter *self, uint32_t caught, pm_type saved, bool before_super) {
    pm_class_code *code = &self->code;
    code->handlers[code->handler_count++] = (pm_handler){here(self), caught, saved, before_super};
}

// Drops an exit hook's StackOverflowError, and leaves as the method was about to.
static void emit_guard(rewriter *self, pm_type saved, uint32_t opcode, bool before_super) {
    begin_handler(self, self->code.owner->stack_overflow, saved, before_super);
    emit(self, PM_OP_POP, 0, 0);
    emit_saved(self, PM_OP_ILOAD, kind_of(saved));
    emit(self, opcode, 0, 0);
}

// Its entry follows the old ones, so it sees only what would have left the method.
static void emit_catch_all(rewriter *self, uint32_t old_start, uint32_t old_end,
                           bool before_super) {
    if (old_start == old_end) {
        return;
    }
    const pm_class *owner = self->code.owner;
    add_entry(&self->last_entries, self->code.offsets[old_start], self->code.offsets[old_end],
              here(self), 0);
    begin_handler(self, owner->throwable, (pm_type){PM_TYPE_TOP, 0}, before_super);
    uint32_t call[2];
    emit_exit(self, KIND_REFERENCE, PM_OP_ATHROW, call);
    add_entry(&self->last_entries, call[0], call[1], here(self), owner->stack_overflow);
    emit_guard(self, (pm_type){PM_TYPE_OBJECT, (uint16_t)owner->throwable}, PM_OP_ATHROW,
               before_super);
}

static void emit_handlers(rewriter *self) {
    pm_class_code *code = &self->code;
    if (code->guards > 0) {
        emit_guard(self, self->result, PM_OP_IRETURN + kind_of(self->result), false);
    }
    emit_catch_all(self, 0, code->super_call, true);
    emit_catch_all(self, code->super_end, (uint32_t)code->instructions.left, false);
}

static size_t exception_count(const rewriter *self) {
    return (self->first_entries.size + self->code.exceptions.left + self->last_entries.size) /
           EXCEPTION_ENTRY_SIZE;
}

static void check_limits(rewriter *self) {
    pm_class_code *code = &self->code;
    if (here(self) > UINT16_MAX) {
        pm_class_code_refuse(code, "its code would exceed the JVM's limit of 64 KiB");
    }
    if (code->instructions.left <= HUGE_METHOD && here(self) > HUGE_METHOD &&
        !pm_class_text_is(code->method->name, "<clinit>")) {
        pm_class_code_refuse(code, "its code would exceed 8,000 bytes, and no longer be compiled");
    }
    if (code->max_locals + NEW_LOCALS > UINT16_MAX || code->max_stack + NEW_STACK > UINT16_MAX ||
        exception_count(self) > UINT16_MAX) {
        pm_class_code_refuse(code,
                             "its variables or handlers would exceed the JVM's limit of 65,535");
    }
    if (self->body.failed || self->first_entries.failed || self->last_entries.failed) {
        pm_class_code_refuse(code, PM_CODE_NO_MEMORY);
    }
}

static void write_exception_table(rewriter *self, pm_buffer *out) {
    pm_class_code *code = &self->code;
    pm_class_write(out, 2, (uint32_t)exception_count(self));
    pm_class_write_bytes(out, self->first_entries.bytes, self->first_entries.size);
    for (pm_class_reader old = code->exceptions; old.left > 0;) {
        uint32_t start = pm_class_code_relocate(code, pm_class_read(&old, 2));
        uint32_t end = pm_class_code_relocate_end(code, pm_class_read(&old, 2));
        uint32_t handler = pm_class_code_relocate(code, pm_class_read(&old, 2));
        add_entry(out, start, end, handler, pm_class_read(&old, 2));
    }
    pm_class_write_bytes(out, self->last_entries.bytes, self->last_entries.size);
}

static void write_attributes(pm_class_code *code, pm_class_reader old, pm_buffer *out) {
    size_t count_position = out->size;
    uint32_t written = 0;
    pm_class_reader frames = {0};
    pm_class_write(out, 2, 0);
    for (uint32_t count = pm_class_read(&old, 2); count > 0 && !old.failed; count--) {
        uint32_t name = pm_class_read(&old, 2);
        pm_class_reader contents = pm_class_split(&old, pm_class_read(&old, 4));
        if (pm_class_text_is(pm_class_pool_text(&code->owner->pool, name), "StackMapTable")) {
            frames = contents;
        } else {
            written += pm_class_code_write_table(code, name, contents, out);
        }
    }
    if (code->owner->major_version >= FIRST_VERSION_WITH_FRAMES) {
        pm_class_code_write_frames(code, frames, out);
        written++;
    }
    pm_class_patch(out, count_position, 2, written);
    if (old.failed || old.left > 0 || written > UINT16_MAX) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
    }
}

static void rewrite(rewriter *self, pm_class_reader attributes, pm_buffer *out) {
    pm_class_code *code = &self->code;
    self->result = pm_class_code_result_type(code);
    pm_class_code_find_super_call(code);
    lay_out(self);
    if (code->refusal != NULL) {
        return;
    }
    emit_handlers(self);
    check_limits(self);
    pm_class_write(out, 2, code->max_stack + NEW_STACK);
    pm_class_write(out, 2, code->max_locals + NEW_LOCALS);
    pm_class_write(out, 4, here(self));
    pm_class_write_bytes(out, self->body.bytes, self->body.size);
    write_exception_table(self, out);
    write_attributes(code, attributes, out);
}

const char *pm_class_code_rewrite(pm_class *owner, const pm_class_method *method, uint32_t site,
                                  pm_class_reader attribute, pm_buffer *out) {
    rewriter self = {.code = {.owner = owner, .method = method}};
    pm_class_code *code = &self.code;
    code->max_stack = pm_class_read(&attribute, 2);
    code->max_locals = pm_class_read(&attribute, 2);
    code->instructions = pm_class_split(&attribute, pm_class_read(&attribute, 4));
    code->exceptions =
        pm_class_split(&attribute, (uint64_t)pm_class_read(&attribute, 2) * EXCEPTION_ENTRY_SIZE);
    size_t length = code->instructions.left;
    if (attribute.failed || length == 0 || length > UINT16_MAX) {
        return PM_CODE_MALFORMED;
    }
    if (length == 1 && pm_class_text_is(method->name, "finalize")) {
        return "it is an empty finalizer, which the JVM would then start to run";
    }
    self.site = pm_class_pool_add_integer(&owner->pool, site);
    code->offsets = calloc(length + 1, sizeof *code->offsets);
    self.widened = calloc(length, sizeof *self.widened);
    if (code->offsets != NULL && self.widened != NULL) {
        rewrite(&self, attribute, out);
    } else {
        pm_class_code_refuse(code, PM_CODE_NO_MEMORY);
    }
    if (owner->pool.full) {
        pm_class_code_refuse(code, "its class would exceed the JVM's limit of 65,535 constants");
    }
    free(code->offsets);
    free(self.widened);
    pm_buffer_free(&self.body);
    pm_buffer_free(&self.first_entries);
    pm_buffer_free(&self.last_entries);
    return code->refusal;
}
