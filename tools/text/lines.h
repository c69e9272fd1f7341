// Reads a file or pipe line by line, in memory that does not grow with its size.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

G_BEGIN_DECLS

// Terminated, and without its line end and trailing blanks.
typedef struct {
    const char *text;
    size_t size;
} pm_line;

typedef struct {
    int fd;
    const char *name;
    char *buffer;
    size_t capacity;
    char *at, *end; // the unread bytes
    char line_end;
    bool exhausted;    // nothing follows `end`
    bool unterminated; // the input ends in the line last read, with no line end
    bool cut;          // that line is only a part of one; set by whoever understands it
    uint64_t number;   // of that line, from 1
    uint64_t bytes_read, bytes_total; // the total is 0 for a pipe
    uint64_t skipped, first_skipped;  // how many lines made no sense, and the first one's number
    GError *error;                    // why the lines ended early
} pm_lines;

// `head` holds the bytes already taken from `fd`. `fd` and `name` are borrowed.
pm_lines *pm_lines_new(int fd, const uint8_t *head, size_t head_size, const char *name);
void pm_lines_free(pm_lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_lines, pm_lines_free)

// Reads until a whole line is at hand. Returns its end, or null after the last one.
char *pm_lines_refill(pm_lines *lines);
// Ends the lines with an error about the one last read.
void pm_lines_fail(pm_lines *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Counts the line last read as one that made no sense.
void pm_lines_skip(pm_lines *lines);
// Hands over the error, if there is one, and returns whether there was none.
bool pm_lines_check(pm_lines *lines, GError **error);

static inline bool pm_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

// A process name may start with `#`, so a comment is more than that.
static inline bool pm_line_is_comment(const char *line) {
    return line[0] == '#' && (line[1] == '\0' || line[1] == '#' || pm_is_blank(line[1]));
}

// Takes the line that ends at `end`, which may be null for none.
static inline bool pm_lines_take(pm_lines *lines, char *end, pm_line *line) {
    if (end == NULL) {
        return false;
    }
    line->text = lines->at;
    lines->at = end + 1;
    lines->number++;
    while (end > line->text && pm_is_blank(end[-1])) {
        end--;
    }
    *end = '\0';
    line->size = (size_t)(end - line->text);
    return true;
}

static inline char *pm_lines_find_end(const pm_lines *lines) {
    return (char *)memchr(lines->at, lines->line_end, (size_t)(lines->end - lines->at));
}

// The line is valid until the next call. Returns false at the end, and after an error.
static inline bool pm_lines_next(pm_lines *lines, pm_line *line) {
    char *end = pm_lines_find_end(lines);
    return pm_lines_take(lines, G_LIKELY(end != NULL) ? end : pm_lines_refill(lines), line);
}

// Takes the next line only if it is at hand and starts with a tab. Earlier lines stay valid.
static inline bool pm_lines_next_tabbed(pm_lines *lines, pm_line *line) {
    return lines->at < lines->end && *lines->at == '\t' &&
           pm_lines_take(lines, pm_lines_find_end(lines), line);
}

G_END_DECLS
