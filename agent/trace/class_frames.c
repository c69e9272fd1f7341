// Stack map frames (JVMS 4.7.4). Each old frame gains the start time after its locals. A frame that
// is stated as a change to the locals before it can then no longer be, and is written in full.
#include "class_code.h"

#include <stdlib.h>

enum {
    SAME_ONE_ITEM = 64,
    FIRST_RESERVED = 128,
    SAME_ONE_ITEM_EXTENDED = 247,
    SAME_EXTENDED = 251, // lower types chop locals, higher ones append
    FULL = 255,
};

typedef struct {
    pm_class_code *code;
    pm_class_reader old;
    pm_buffer *out;
    pm_type *locals; // of the current frame; room for max_locals
    uint32_t local_count;
    int64_t old_offset, new_offset; // of the last frame; -1 before the first
    uint32_t frame_count;
} frame_writer;

static uint32_t slots_of(pm_type type) {
    return type.tag == PM_TYPE_LONG || type.tag == PM_TYPE_DOUBLE ? 2 : 1;
}

// Takes one type off the front of a descriptor (JVMS 4.3.2).
static pm_type take_described_type(pm_class_code *code, pm_class_reader *descriptor) {
    const char *start = (const char *)descriptor->at;
    uint32_t letter = pm_class_read(descriptor, 1);
    bool array = letter == '[';
    while (letter == '[') {
        letter = pm_class_read(descriptor, 1);
    }
    while (letter == 'L' && pm_class_read(descriptor, 1) != ';' && !descriptor->failed) {
    }
    if (descriptor->failed) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
        return (pm_type){PM_TYPE_TOP, 0};
    }
    if (array || letter == 'L') {
        size_t size = (size_t)((const char *)descriptor->at - start);
        pm_class_text name = {array ? start : start + 1, array ? size : size - 2};
        return (pm_type){PM_TYPE_OBJECT,
                         (uint16_t)pm_class_pool_find_class(&code->owner->pool, name)};
    }
    switch (letter) {
    case 'V':
        return (pm_type){PM_TYPE_TOP, 0};
    case 'F':
        return (pm_type){PM_TYPE_FLOAT, 0};
    case 'D':
        return (pm_type){PM_TYPE_DOUBLE, 0};
    case 'J':
        return (pm_type){PM_TYPE_LONG, 0};
    default:
        return (pm_type){PM_TYPE_INTEGER, 0};
    }
}

// The descriptor, from the first parameter on.
static pm_class_reader parameters_of(const pm_class_code *code) {
    pm_class_text text = code->method->descriptor;
    pm_class_reader descriptor = {(const uint8_t *)text.at, text.size, false};
    pm_class_split(&descriptor, 1);
    return descriptor;
}

static bool has_parameter(const pm_class_reader *descriptor) {
    return descriptor->left > 0 && descriptor->at[0] != ')';
}

// Class names may hold a parenthesis, so the parameters cannot simply be skipped.
pm_type pm_class_code_result_type(pm_class_code *code) {
    pm_class_reader descriptor = parameters_of(code);
    while (has_parameter(&descriptor)) {
        take_described_type(code, &descriptor);
    }
    pm_class_split(&descriptor, 1);
    return take_described_type(code, &descriptor);
}

static void add_local(frame_writer *writer, pm_type type) {
    if (writer->local_count < writer->code->max_locals) {
        writer->locals[writer->local_count++] = type;
    } else {
        pm_class_code_refuse(writer->code, PM_CODE_MALFORMED);
    }
}

static void add_parameters(frame_writer *writer) {
    pm_class_code *code = writer->code;
    if (code->super_end > 0) {
        add_local(writer, (pm_type){PM_TYPE_UNINITIALIZED_THIS, 0});
    } else if ((code->method->access & PM_ACCESS_STATIC) == 0 &&
               !pm_class_text_is(code->method->name, "<clinit>")) {
        add_local(writer, (pm_type){PM_TYPE_OBJECT, (uint16_t)code->owner->this_class});
    }
    for (pm_class_reader descriptor = parameters_of(code); has_parameter(&descriptor);) {
        add_local(writer, take_described_type(code, &descriptor));
    }
}

static bool is_before_super(const frame_writer *writer) {
    return writer->old_offset < writer->code->super_end;
}

static pm_type read_type(frame_writer *writer) {
    pm_type type = {(uint8_t)pm_class_read(&writer->old, 1), 0};
    if (type.tag == PM_TYPE_OBJECT) {
        type.operand = (uint16_t)pm_class_read(&writer->old, 2);
    } else if (type.tag == PM_TYPE_UNINITIALIZED) {
        type.operand =
            (uint16_t)pm_class_code_relocate(writer->code, pm_class_read(&writer->old, 2));
    } else if (type.tag > PM_TYPE_UNINITIALIZED) {
        pm_class_code_refuse(writer->code, PM_CODE_MALFORMED);
    }
    return type;
}

static void write_type(frame_writer *writer, pm_type type) {
    pm_class_write(writer->out, 1, type.tag);
    if (type.tag >= PM_TYPE_OBJECT) {
        pm_class_write(writer->out, 2, type.operand);
    }
}

// The handlers assume that `this` is uninitialised, in local 0, exactly until the call of super().
static void check_this(frame_writer *writer) {
    bool fits = !is_before_super(writer);
    for (uint32_t i = 0; i < writer->local_count; i++) {
        if (writer->locals[i].tag == PM_TYPE_UNINITIALIZED_THIS) {
            fits = is_before_super(writer) && i == 0;
            break;
        }
    }
    if (!fits) {
        pm_class_code_refuse(writer->code, PM_CODE_TANGLED_CONSTRUCTOR);
    }
}

static void begin_frame(frame_writer *writer, uint32_t type, uint32_t offset) {
    pm_class_write(writer->out, 1, type);
    pm_class_write(writer->out, 2, (uint32_t)(offset - writer->new_offset - 1));
    writer->new_offset = offset;
    writer->frame_count++;
}

// Writes a full frame up to its stack.
static void begin_full_frame(frame_writer *writer, uint32_t offset, pm_type saved) {
    uint32_t slots = 0;
    for (uint32_t i = 0; i < writer->local_count; i++) {
        slots += slots_of(writer->locals[i]);
    }
    if (slots > writer->code->max_locals) {
        pm_class_code_refuse(writer->code, PM_CODE_MALFORMED);
        return;
    }
    uint32_t unused = writer->code->max_locals - slots;
    begin_frame(writer, FULL, offset);
    pm_class_write(writer->out, 2, writer->local_count + unused + 2);
    for (uint32_t i = 0; i < writer->local_count + unused; i++) {
        write_type(writer, i < writer->local_count ? writer->locals[i] : (pm_type){PM_TYPE_TOP, 0});
    }
    write_type(writer, (pm_type){PM_TYPE_LONG, 0});
    write_type(writer, saved);
}

// Brings the locals up to date, and returns the number of stack items that follow.
static uint32_t read_locals(frame_writer *writer, uint32_t type) {
    if (type <= SAME_ONE_ITEM_EXTENDED) {
        return type >= SAME_ONE_ITEM;
    }
    if (type < SAME_EXTENDED) {
        if (SAME_EXTENDED - type > writer->local_count) {
            pm_class_code_refuse(writer->code, PM_CODE_MALFORMED);
        } else {
            writer->local_count -= SAME_EXTENDED - type;
        }
        return 0;
    }
    uint32_t count = type - SAME_EXTENDED;
    if (type == FULL) {
        writer->local_count = 0;
        count = pm_class_read(&writer->old, 2);
    }
    while (count-- > 0 && !writer->old.failed) {
        add_local(writer, read_type(writer));
    }
    return type == FULL ? pm_class_read(&writer->old, 2) : 0;
}

static void move_frame(frame_writer *writer) {
    uint32_t type = pm_class_read(&writer->old, 1);
    if (type >= FIRST_RESERVED && type < SAME_ONE_ITEM_EXTENDED) {
        pm_class_code_refuse(writer->code,
                             "it has a kind of stack map frame that perfmap does not know");
        return;
    }
    writer->old_offset +=
        1 + (type < FIRST_RESERVED ? type % SAME_ONE_ITEM : pm_class_read(&writer->old, 2));
    uint32_t offset = pm_class_code_relocate(writer->code, writer->old_offset);
    uint32_t stack_count = read_locals(writer, type);
    check_this(writer);
    if (writer->frame_count > 0 && (type <= SAME_ONE_ITEM_EXTENDED || type == SAME_EXTENDED)) {
        begin_frame(writer, stack_count > 0 ? SAME_ONE_ITEM_EXTENDED : SAME_EXTENDED, offset);
    } else {
        begin_full_frame(writer, offset, (pm_type){PM_TYPE_TOP, 0});
        pm_class_write(writer->out, 2, stack_count);
    }
    while (stack_count-- > 0 && !writer->old.failed) {
        write_type(writer, read_type(writer));
    }
}

static void add_handler_frame(frame_writer *writer, const pm_handler *handler) {
    writer->local_count = 0;
    if (handler->before_super) {
        add_local(writer, (pm_type){PM_TYPE_UNINITIALIZED_THIS, 0});
    }
    begin_full_frame(writer, handler->offset, handler->saved);
    pm_class_write(writer->out, 2, 1);
    write_type(writer, (pm_type){PM_TYPE_OBJECT, (uint16_t)handler->caught});
}

void pm_class_code_write_frames(pm_class_code *code, pm_class_reader old, pm_buffer *out) {
    frame_writer writer = {code, old, out, .old_offset = -1, .new_offset = -1};
    writer.locals = calloc(code->max_locals + 1, sizeof *writer.locals);
    if (writer.locals == NULL) {
        pm_class_code_refuse(code, PM_CODE_NO_MEMORY);
        return;
    }
    size_t start = pm_class_begin_attribute(out, code->owner->frames_name);
    pm_class_write(out, 2, 0);
    add_parameters(&writer);
    uint32_t count = old.left > 0 ? pm_class_read(&writer.old, 2) : 0;
    while (count-- > 0 && code->refusal == NULL && !writer.old.failed && !out->failed) {
        move_frame(&writer);
    }
    for (unsigned i = 0; i < code->handler_count; i++) {
        add_handler_frame(&writer, &code->handlers[i]);
    }
    if (!out->failed && (writer.old.failed || writer.old.left > 0)) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
    }
    pm_class_patch(out, start, 2, writer.frame_count);
    pm_class_end_attribute(out, start);
    free(writer.locals);
}
