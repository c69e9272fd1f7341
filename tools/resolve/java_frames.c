#include "resolve/java_frames.h"

#include "unwind/unwind.h"

struct pm_java_frames {
    pm_profile *profile;
    pm_table plain;        // a pm_method or pm_code, by address, to its frame without any detail
    pm_table variant;      // that frame, with a kind, tier and line, to the frame that shows them
    uint32_t inlined_code; // the frame of that name, or 0
};

pm_java_frames *pm_java_frames_new(pm_profile *profile) {
    pm_java_frames *java = g_new0(pm_java_frames, 1);
    java->profile = profile;
    return java;
}

void pm_java_frames_free(pm_java_frames *java) {
    if (java != NULL) {
        pm_table_clear(&java->plain);
        pm_table_clear(&java->variant);
        g_free(java);
    }
}

static uint32_t plain_frame(pm_java_frames *java, pm_jit *jit, const pm_method *method) {
    uint32_t *frame = pm_table_at(&java->plain, (uintptr_t)method);
    if (*frame == 0) {
        unsigned detail = java->profile->detail;
        pm_frame_spec spec = {
            .name = pm_method_name(jit, method, (detail & PM_DETAIL_SIGNATURES) != 0),
            .file = detail & PM_DETAIL_SOURCES ? pm_method_file(jit, method) : NULL,
            .kind = PM_FRAME_COMPILED,
        };
        *frame = pm_profile_add_frame(java->profile, &spec);
    }
    return *frame;
}

static uint32_t variant_frame(pm_java_frames *java, uint32_t plain, pm_frame_kind kind,
                              uint8_t tier, uint32_t line) {
    if (kind == PM_FRAME_COMPILED && tier == 0 && line == 0) {
        return plain;
    }
    // Class files hold lines in 16 bits; anything past 24 is not one.
    line = line < 1U << 24 ? line : 0;
    uint32_t *frame =
        pm_table_at(&java->variant, pm_table_pair(plain, line << 8 | (tier & 15U) << 4 | kind));
    if (*frame == 0) {
        pm_frame_spec spec = pm_profile_spec(java->profile, plain);
        spec.kind = kind;
        spec.tier = tier;
        spec.line = line;
        *frame = pm_profile_add_frame(java->profile, &spec);
    }
    return *frame;
}

static void append_inlined_code(pm_java_frames *java, GArray *frames) {
    if (java->inlined_code == 0) {
        pm_frame_spec spec = {.name = PM_NAME_INLINED_CODE, .kind = PM_FRAME_MARK};
        java->inlined_code = pm_profile_add_frame(java->profile, &spec);
    }
    g_array_append_val(frames, java->inlined_code);
}

static bool keeps_lines(const pm_java_frames *java) {
    return (java->profile->detail & PM_DETAIL_LINES) != 0;
}

static void append_methods(pm_java_frames *java, pm_jit *jit, const pm_java_frame *methods,
                           size_t count, pm_frame_kind outer, uint8_t tier, GArray *frames) {
    tier = java->profile->detail & PM_DETAIL_KINDS ? tier : 0;
    g_array_set_size(frames, frames->len + (guint)count);
    uint32_t *out = &g_array_index(frames, uint32_t, frames->len - count);
    for (size_t i = 0; i < count; i++) {
        out[i] = variant_frame(java, plain_frame(java, jit, methods[i].method),
                               i == 0 ? outer : PM_FRAME_INLINED, tier,
                               keeps_lines(java) ? methods[i].line : 0);
    }
}

pm_frame_spec pm_java_frames_spec(pm_code_kind kind, const char *name) {
    static const pm_frame_kind kinds[] = {[PM_CODE_METHOD] = PM_FRAME_COMPILED,
                                          [PM_CODE_INTERPRETER] = PM_FRAME_MARK,
                                          [PM_CODE_STUB] = PM_FRAME_JVM,
                                          [PM_CODE_OTHER] = PM_FRAME_NATIVE};
    return (pm_frame_spec){.name = kind == PM_CODE_INTERPRETER ? PM_NAME_INTERPRETED : name,
                           .kind = kinds[kind]};
}

static void append_other_code(pm_java_frames *java, const pm_code *code, GArray *frames) {
    uint32_t *frame = pm_table_at(&java->plain, (uintptr_t)code);
    if (*frame == 0) {
        pm_frame_spec spec = pm_java_frames_spec(code->kind, code->name);
        *frame = pm_profile_add_frame(java->profile, &spec);
    }
    g_array_append_vals(frames, frame, 1);
}

static void append_compiled(const pm_java_place *place, GArray *frames) {
    pm_java_frames *java = place->known;
    pm_jit *jit = place->jit;
    const pm_code *code = place->code;
    uint32_t offset =
        place->is_timed ? pm_jit_offset_before(jit, code, place->offset) : place->offset;
    bool only_outermost = (java->profile->detail & PM_DETAIL_NO_INLINE) != 0 ||
                          (place->is_leaf && pm_is_in_outermost_method(jit, code, offset));
    if (only_outermost && !keeps_lines(java)) {
        pm_java_frame frame = {pm_jit_outermost(jit, code), 0};
        append_methods(java, jit, &frame, 1, PM_FRAME_COMPILED, code->tier, frames);
        return;
    }
    pm_inlined_stack stack = pm_jit_inlined_stack(jit, code, offset, keeps_lines(java));
    append_methods(java, jit, stack.frames, only_outermost ? 1 : stack.count, PM_FRAME_COMPILED,
                   code->tier, frames);
    if (stack.is_undecided && !only_outermost) {
        append_inlined_code(java, frames);
    }
}

bool pm_java_frames_append(const pm_java_place *place, GArray *frames) {
    pm_java_frames *java = place->known;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(place->jit);
    if (place->code == NULL) {
        pm_java_frame frame = {place->method,
                               place->bci >= 0 ? pm_method_line(place->method, place->bci) : 0};
        pm_frame_kind kind = place->is_interpreted ? PM_FRAME_INTERPRETED : PM_FRAME_JAVA;
        append_methods(java, place->jit, &frame, 1, kind, 0, frames);
        return false;
    }
    if (place->code->kind != PM_CODE_METHOD) {
        append_other_code(java, place->code, frames);
        return false;
    }
    append_compiled(place, frames);
    return !(java->profile->detail & PM_DETAIL_NO_INLINE) &&
           pm_jit_has_inlined(place->jit, place->code);
}
