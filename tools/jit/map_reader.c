// /tmp/perf-PID.map: `START SIZE NAME` on each line, the numbers in hex, as Linux describes in
// tools/perf/Documentation/jit-interface.txt. HotSpot writes `0x` before them.
#include "base/lines.h"
#include "jit/map_code.h"

enum { STDIO_BLOCK_SIZE = 4096 };

typedef struct {
    pm_jit *jit;
    pm_named_codes *codes;
    size_t line_number;
    bool has_bad_lines;
} map_reader;

// Leaves `line` at the name.
static bool read_range(pm_cursor *line, uint64_t *start, uint64_t *size) {
    *start = pm_cursor_hex_field(line);
    *size = pm_cursor_hex_field(line);
    return !line->failed && *size <= UINT32_MAX && *size <= UINT64_MAX - *start &&
           memchr(line->at, '\0', pm_cursor_left(line)) == NULL;
}

static bool recognise(pm_cursor head) {
    pm_cursor_skip_bom(&head);
    while (pm_cursor_left(&head) > 0) {
        pm_cursor line = pm_cursor_line(&head);
        uint64_t start = 0;
        uint64_t size = 0;
        if (read_range(&line, &start, &size)) {
            return true;
        }
    }
    return false;
}

static void *create(pm_jit *jit) {
    map_reader *reader = g_new0(map_reader, 1);
    reader->jit = jit;
    reader->codes = pm_named_codes_new(jit);
    return reader;
}

static void destroy(void *data) {
    map_reader *reader = data;
    pm_named_codes_free(reader->codes);
    g_free(reader);
}

static void read_line(map_reader *reader, pm_cursor line) {
    uint64_t start = 0;
    uint64_t size = 0;
    reader->line_number++;
    if (reader->line_number == 1 && pm_cursor_left(&line) == strlen(PM_MAP_FRAME_POINTERS) &&
        memcmp(line.at, PM_MAP_FRAME_POINTERS, pm_cursor_left(&line)) == 0) {
        pm_jit_edit_identity(reader->jit)->frame_pointers = true;
    }
    if (pm_cursor_left(&line) == 0 || *line.at == '#') {
        return;
    }
    if (!read_range(&line, &start, &size)) {
        if (!reader->has_bad_lines) {
            pm_jit_warn(reader->jit, "%s:%zu: not START SIZE NAME in hex; such lines are left out",
                        pm_jit_get_name(reader->jit), reader->line_number);
        }
        reader->has_bad_lines = true;
        return;
    }
    pm_named_code named = pm_named_codes_parse(reader->codes, line);
    pm_code *code = pm_named_codes_add(reader->codes, &named, start, size, 0);
    if (code != NULL && named.depth > 1) {
        pm_jit_add_range(reader->jit, code, code->size, named.frames, named.depth);
    }
}

static gssize read_lines(void *data, GBytes *bytes, uint64_t offset, G_GNUC_UNUSED GError **error) {
    map_reader *reader = data;
    size_t size = 0;
    const uint8_t *start = g_bytes_get_data(bytes, &size);
    // An editor may drop the last line's ending. A writer that is killed or not yet done stops
    // after a whole block instead, and half a name would be a wrong one.
    if (size > 0 && start[size - 1] != '\n' && start[size - 1] != '\r' &&
        (offset + size) % STDIO_BLOCK_SIZE == 0) {
        const uint8_t *newline = memrchr(start, '\n', size);
        size = newline != NULL ? (size_t)(newline + 1 - start) : 0;
        pm_jit_warn(reader->jit, "%s: the last line was cut short", pm_jit_get_name(reader->jit));
    }
    pm_cursor text = pm_cursor_of(start, size);
    pm_cursor_skip_bom(&text);
    pm_named_codes_survey(reader->codes, text);
    while (pm_cursor_left(&text) > 0) {
        read_line(reader, pm_cursor_line(&text));
    }
    return (gssize)size;
}

const pm_jit_format pm_map_format = {.source = PM_JIT_MAP,
                                     .recognise = recognise,
                                     .create = create,
                                     .read = read_lines,
                                     .destroy = destroy};
