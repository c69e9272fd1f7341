// Reads a file or pipe line by line, in memory that does not grow with its size.
#pragma once

#include "base/interner.h"
#include "base/lines.h"
#include "base/source.h"

// Without its line end and trailing blanks.
typedef pm_piece pm_line;

typedef struct {
    const char *name;
    pm_source *source;
    pm_cursor *unread; // the source's window
    char line_end;
    bool exhausted;    // nothing follows `unread`
    bool unterminated; // the input ends in the line last read, with no line end
    bool cut;          // that line is only a part of one; set by whoever understands it
    uint64_t number;   // of that line, from 1
    uint64_t skipped, first_skipped; // how many lines made no sense, and the first one's number
    GError *error;                   // why the lines ended early
} pm_lines;

// So much is unread at first, unless the input is shorter.
enum { PM_LINES_HEAD_SIZE = 256 << 10 };

// `head` holds the bytes already taken from `fd`. `name` is borrowed.
pm_lines *pm_lines_new(int fd, const uint8_t *head, size_t head_size, const char *name,
                       GError **error);
void pm_lines_free(pm_lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_lines, pm_lines_free)

// The line is valid until the next call. Returns false at the end, and after an error.
bool pm_lines_next(pm_lines *lines, pm_line *line);
// Ends the lines with an error about the one last read.
void pm_lines_fail(pm_lines *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Counts the line last read as one that made no sense.
void pm_lines_skip(pm_lines *lines);
// Hands over the error, if there is one, and returns whether there was none.
bool pm_lines_check(pm_lines *lines, GError **error);
// The share of a file that has been read; 0 for a pipe.
double pm_lines_progress(const pm_lines *lines);

// A process name may start with `#`, so a comment is more than that.
static inline bool pm_line_is_comment(pm_line line) {
    return line.size > 0 && line.text[0] == '#' &&
           (line.size == 1 || line.text[1] == '#' || pm_is_blank(line.text[1]));
}

static inline pm_line pm_line_trim(const char *text, size_t size) {
    while (size > 0 && pm_is_blank(text[size - 1])) {
        size--;
    }
    return (pm_line){text, size};
}

// Takes the next line only if it is at hand, so that earlier lines stay valid.
static inline bool pm_lines_next_at_hand(pm_lines *lines, pm_line *line) {
    const uint8_t *start = lines->unread->at;
    const uint8_t *end = memchr(start, lines->line_end, pm_cursor_left(lines->unread));
    if (end == NULL) {
        return false;
    }
    lines->unread->at = end + 1;
    pm_prefetch_ahead(lines->unread, (size_t)(end - start));
    lines->number++;
    *line = pm_line_trim((const char *)start, (size_t)(end - start));
    return true;
}

static inline bool pm_lines_continue_with(const pm_lines *lines, char first) {
    return pm_cursor_left(lines->unread) > 0 && *lines->unread->at == (uint8_t)first;
}
