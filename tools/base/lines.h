// Text files of one record a line, such as perf maps and kallsyms, read through a cursor.
#pragma once

#include "base/cursor.h"

G_BEGIN_DECLS

// Reads `fd` to its end and appends to `text`: from `offset`, or, when that is negative, from
// wherever a pipe or /proc file stands. Fails when `text` would grow past `limit` bytes.
bool pm_read_rest(int fd, int64_t offset, GString *text, size_t limit, const char *name,
                  GError **error);

// Steps over a UTF-8 byte order mark.
static inline void pm_cursor_skip_bom(pm_cursor *cursor) {
    if (pm_cursor_left(cursor) >= 3 && memcmp(cursor->at, "\xef\xbb\xbf", 3) == 0) {
        cursor->at += 3;
    }
}

static inline bool pm_is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r';
}

// Returns whether there were any.
static inline bool pm_cursor_skip_blanks(pm_cursor *cursor) {
    const uint8_t *start = cursor->at;
    while (cursor->at < cursor->end && pm_is_blank(*cursor->at)) {
        cursor->at++;
    }
    return cursor->at != start;
}

// The next line, without its ending and the blanks around it. The last may lack an ending.
static inline pm_cursor pm_cursor_line(pm_cursor *text) {
    size_t left = pm_cursor_left(text);
    const uint8_t *newline = left > 0 ? (const uint8_t *)memchr(text->at, '\n', left) : NULL;
    pm_cursor line = {text->at, newline != NULL ? newline : text->end, false};
    text->at = newline != NULL ? newline + 1 : text->end;
    pm_cursor_skip_blanks(&line);
    while (line.at < line.end && pm_is_blank(line.end[-1])) {
        line.end--;
    }
    return line;
}

// A hexadecimal number, with or without `0x`, and the blanks that must follow it.
static inline uint64_t pm_cursor_hex_field(pm_cursor *cursor) {
    const uint8_t *at = cursor->at;
    if (pm_cursor_left(cursor) > 2 && at[0] == '0' && (at[1] | 0x20) == 'x') {
        at += 2;
    }
    const uint8_t *digits = at;
    uint64_t value = 0;
    for (; at < cursor->end && g_ascii_isxdigit(*at); at++) {
        value = value << 4 | ((*at & 0x0fU) + 9U * (*at >> 6));
    }
    cursor->at = at;
    if (at == digits || at - digits > 16 || !pm_cursor_skip_blanks(cursor)) {
        pm_cursor_fail(cursor);
    }
    return value;
}

G_END_DECLS
