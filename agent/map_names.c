#include "map_names.h"

#include "perfmap/utf8.h"

static void add_literal(pm_buffer *buffer, const char *text) {
    pm_buffer_add(buffer, text, strlen(text));
}

static void add_text_part(pm_buffer *buffer, const char *text, size_t size) {
    size_t start = buffer->size;
    pm_buffer_add(buffer, text, size);
    if (buffer->size == start) {
        return;
    }
    uint8_t *bytes = buffer->bytes + start;
    // Nearly every name is printable ASCII, which this branch-free loop shows quickly.
    uint8_t unusual = 0;
    for (size_t i = 0; i < size; i++) {
        unusual |= (uint8_t)(bytes[i] - ' ') >= 0x7f - ' ';
    }
    if (!unusual) {
        return;
    }
    size = pm_utf8_from_modified((char *)bytes, size);
    buffer->size = start + size;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ' || bytes[i] == 0x7f) {
            bytes[i] = '?';
        } else if (bytes[i] == 0xc2 && i + 1 < size && bytes[i + 1] < 0xa0) { // U+0080 to U+009F
            bytes[i] = bytes[i + 1] = '?';
        }
    }
}

void pm_map_names_add_text(pm_buffer *buffer, const char *text) {
    add_text_part(buffer, text, strlen(text));
}

static void add_hex_field(pm_buffer *lines, uint64_t value) {
    char field[2 * sizeof value + 1];
    char *at = field + sizeof field;
    *--at = ' ';
    do {
        *--at = "0123456789abcdef"[value % 16];
        value /= 16;
    } while (value != 0);
    pm_buffer_add(lines, at, (size_t)(field + sizeof field - at));
}

static void begin_line(pm_buffer *lines, uint64_t start, uint64_t size) {
    add_hex_field(lines, start);
    add_hex_field(lines, size);
}

void pm_map_names_add_stub(pm_buffer *lines, const char *name, uint64_t start, uint64_t size) {
    begin_line(lines, start, size);
    pm_map_names_add_text(lines, name[0] != '\0' ? name : "stub");
    add_literal(lines, "\n");
}

static void add_class(pm_buffer *lines, const pm_map_style *style, const char *signature) {
    size_t start = lines->size;
    size_t size = strlen(signature);
    bool clean = style->cleanclass && size > 2 && signature[0] == 'L';
    add_text_part(lines, signature + clean, clean ? size - 2 : size);
    for (size_t i = start; style->dottedclass && i < lines->size; i++) {
        lines->bytes[i] = lines->bytes[i] == '/' ? '.' : lines->bytes[i];
    }
}

static void add_frame(pm_buffer *lines, const pm_map_style *style, const pm_method_info *method,
                      bool inlined) {
    add_class(lines, style, method->class_signature);
    add_literal(lines, "::");
    pm_map_names_add_text(lines, method->name);
    if (style->msig) {
        pm_map_names_add_text(lines, method->descriptor);
    }
    if (style->sourcepos && method->source_file[0] != '\0' && method->line_count > 0) {
        add_literal(lines, "(");
        pm_map_names_add_text(lines, method->source_file);
        pm_buffer_printf(lines, ":%u)", (unsigned)method->lines[0].line);
    }
    if (style->annotate_java_frames) {
        add_literal(lines, inlined ? "_[i]" : "_[j]");
    }
}

static void add_chain(pm_buffer *lines, const pm_map_style *style, const pm_compiled *compiled,
                      const pm_range *range) {
    add_frame(lines, style, compiled->method, false);
    for (uint32_t i = 1; i < range->depth; i++) {
        const pm_method_info *method = pm_compiled_frame(compiled, range, i).method;
        if (method == NULL) {
            return; // what follows would look like a call from the frame before
        }
        add_literal(lines, style->use_semicolon_unfold_delimiter ? ";" : "->");
        add_frame(lines, style, method, true);
    }
}

static void add_innermost(pm_buffer *lines, const pm_map_style *style, const pm_compiled *compiled,
                          const pm_range *range) {
    const pm_method_info *method = pm_compiled_frame(compiled, range, range->depth - 1).method;
    if (method == NULL || method == compiled->method) {
        add_frame(lines, style, compiled->method, false);
    } else if (style->unfoldsimple) {
        add_frame(lines, style, method, true);
    } else {
        // A flame graph reads only a mark at the very end, and the whole name is of inlined code.
        pm_map_style unmarked = *style;
        unmarked.annotate_java_frames = false;
        add_frame(lines, &unmarked, method, true);
        add_literal(lines, " in ");
        add_frame(lines, style, compiled->method, true);
    }
}

static void add_run(pm_buffer *lines, const pm_map_style *style, const pm_compiled *compiled,
                    const pm_range *run) {
    begin_line(lines, (uintptr_t)compiled->code + run->start, run->end - run->start);
    if (style->unfoldall || run->depth == 1) {
        add_chain(lines, style, compiled, run);
    } else {
        add_innermost(lines, style, compiled, run);
    }
    add_literal(lines, "\n");
}

void pm_map_names_add_method(pm_buffer *lines, const pm_map_style *style,
                             const pm_compiled *compiled) {
    if (!style->unfold && !style->unfoldall && !style->unfoldsimple) {
        add_run(lines, style, compiled, &(pm_range){.end = compiled->size, .depth = 1});
        return;
    }
    pm_range run = pm_compiled_checked_ranges(compiled);
    if (!pm_compiled_next_range(compiled, &run)) {
        return;
    }
    for (pm_range range = run; pm_compiled_next_range(compiled, &range);) {
        if (pm_range_has_same_methods(&run, &range, style->unfoldall)) {
            run.end = range.end;
        } else {
            add_run(lines, style, compiled, &run);
            run = range;
        }
    }
    add_run(lines, style, compiled, &run);
}
