// Text files of one record a line, such as perf maps and kallsyms, read through a cursor.
#pragma once

#include "base/cursor.h"

G_BEGIN_DECLS

// Reads `fd` to its end and appends to `text`: from `offset`, or, when that is negative, from
// wherever a pipe or /proc file stands. Fails when `text` would grow past `limit` bytes.
bool pm_read_rest(int fd, int64_t offset, GString *text, size_t limit, const char *name,
                  GError **error);

#define PM_BYTE_ORDER_MARK "\xef\xbb\xbf"

// Steps over a UTF-8 byte order mark.
static inline void pm_cursor_skip_bom(pm_cursor *cursor) {
    if (pm_cursor_left(cursor) >= 3 && memcmp(cursor->at, PM_BYTE_ORDER_MARK, 3) == 0) {
        cursor->at += 3;
    }
}

static inline bool pm_is_blank(int byte) {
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

// The first LF or CR, or the end. It looks a little way at a time, because a file may have no
// ending of one of the two kinds at all.
static inline const uint8_t *pm_cursor_line_end(pm_cursor text) {
    while (pm_cursor_left(&text) > 0) {
        size_t size = MIN(pm_cursor_left(&text), 256);
        const uint8_t *feed = (const uint8_t *)memchr(text.at, '\n', size);
        const uint8_t *carriage =
            (const uint8_t *)memchr(text.at, '\r', feed != NULL ? (size_t)(feed - text.at) : size);
        if (carriage != NULL || feed != NULL) {
            return carriage != NULL ? carriage : feed;
        }
        text.at += size;
    }
    return text.end;
}

// The next line, without the blanks around it. It ends in LF, CR LF or CR, or with the text.
static inline pm_cursor pm_cursor_line(pm_cursor *text) {
    pm_cursor line = {text->at, pm_cursor_line_end(*text), false};
    text->at = line.end;
    if (text->at < text->end) {
        text->at += pm_cursor_left(text) > 1 && memcmp(text->at, "\r\n", 2) == 0 ? 2 : 1;
    }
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
