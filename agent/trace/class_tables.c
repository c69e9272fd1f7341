// The tables that refer to instructions by offset: lines (JVMS 4.7.12), local variables (4.7.13,
// 4.7.14) and type annotations (4.7.20).
#include "class_annotations.h"
#include "class_code.h"

enum {
    TARGET_LOCAL = 0x40,
    TARGET_RESOURCE = 0x41,
    TARGET_CATCH = 0x42,
    TARGET_FIRST_WITH_ARGUMENT = 0x47, // from 0x43 on, each names an instruction
    TARGET_LAST = 0x4b,
};

typedef void entry_mover(pm_class_code *code, pm_class_reader *old, pm_buffer *out);

// What began with the method still does, so the prologue has a line and sees the parameters.
static uint32_t relocate_start(pm_class_code *code, uint32_t offset) {
    return offset == 0 ? 0 : pm_class_code_relocate_end(code, offset);
}

static void move_line(pm_class_code *code, pm_class_reader *old, pm_buffer *out) {
    pm_class_write(out, 2, relocate_start(code, pm_class_read(old, 2)));
    pm_class_copy(old, out, 2);
}

static void move_range(pm_class_code *code, pm_class_reader *old, pm_buffer *out) {
    uint32_t old_start = pm_class_read(old, 2);
    uint32_t start = relocate_start(code, old_start);
    pm_class_write(out, 2, start);
    pm_class_write(out, 2, relocate_start(code, old_start + pm_class_read(old, 2)) - start);
}

static void move_variable(pm_class_code *code, pm_class_reader *old, pm_buffer *out) {
    move_range(code, old, out);
    pm_class_copy(old, out, 4); // name and type
    pm_class_copy(old, out, 2); // slot
}

static void move_annotation_target(pm_class_code *code, pm_class_reader *old, pm_buffer *out) {
    uint32_t target = pm_class_copy(old, out, 1);
    if (target == TARGET_LOCAL || target == TARGET_RESOURCE) {
        for (uint32_t count = pm_class_copy(old, out, 2); count > 0 && !old->failed; count--) {
            move_range(code, old, out);
            pm_class_copy(old, out, 2); // slot
        }
    } else if (target == TARGET_CATCH) {
        pm_class_write(out, 2, pm_class_read(old, 2) + code->guards);
    } else if (target > TARGET_CATCH && target <= TARGET_LAST) {
        pm_class_write(out, 2, pm_class_code_relocate_end(code, pm_class_read(old, 2)));
        pm_class_copy(old, out, target >= TARGET_FIRST_WITH_ARGUMENT);
    } else {
        old->failed = true;
    }
}

static void move_annotation(pm_class_code *code, pm_class_reader *old, pm_buffer *out) {
    move_annotation_target(code, old, out);
    pm_class_reader rest = *old;
    pm_class_split(old, 2 * (uint64_t)pm_class_read(old, 1)); // the path into the type
    pm_annotation_skip(old);
    pm_class_write_bytes(out, rest.at, rest.left - old->left);
}

static entry_mover *mover_for(pm_class_text name) {
    static const struct {
        const char *name;
        entry_mover *move;
    } tables[] = {
        {"LineNumberTable", move_line},
        {"LocalVariableTable", move_variable},
        {"LocalVariableTypeTable", move_variable},
        {"RuntimeVisibleTypeAnnotations", move_annotation},
        {"RuntimeInvisibleTypeAnnotations", move_annotation},
    };
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        if (pm_class_text_is(name, tables[i].name)) {
            return tables[i].move;
        }
    }
    return NULL;
}

bool pm_class_code_write_table(pm_class_code *code, uint32_t name, pm_class_reader old,
                               pm_buffer *out) {
    entry_mover *move = mover_for(pm_class_pool_text(&code->owner->pool, name));
    if (move == NULL) {
        return false;
    }
    size_t start = pm_class_begin_attribute(out, name);
    for (uint32_t count = pm_class_copy(&old, out, 2); count > 0 && !old.failed; count--) {
        move(code, &old, out);
    }
    pm_class_end_attribute(out, start);
    if (old.failed || old.left > 0) {
        pm_class_code_refuse(code, PM_CODE_MALFORMED);
    }
    return true;
}
