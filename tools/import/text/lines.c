#include "import/text/lines.h"

#include "base/error.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINE_MB = 16 };

static void stop(pm_lines *lines) {
    lines->exhausted = true;
    lines->unread->at = lines->unread->end;
}

static void read_until(pm_lines *lines, size_t size) {
    pm_read_status status = pm_source_fill(lines->source, size, &lines->error);
    lines->exhausted = status != PM_READ_RECORD;
    if (status == PM_READ_ERROR) {
        stop(lines);
    }
}

static pm_source *open_source(int fd, const uint8_t *head, size_t head_size, const char *name,
                              GError **error) {
    struct stat status;
    off_t position = lseek(fd, 0, SEEK_CUR);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && position >= (off_t)head_size &&
        position < status.st_size) {
        return pm_source_new_file(fd, (uint64_t)position - head_size, (uint64_t)status.st_size,
                                  name, error);
    }
    return pm_source_new_pipe(fd, head, head_size, name, error);
}

static void read_head(pm_lines *lines) {
    read_until(lines, PM_LINES_HEAD_SIZE);
    const uint8_t *head = lines->unread->at;
    size_t size = MIN(pm_cursor_left(lines->unread), PM_LINES_HEAD_SIZE);
    if (size > 0 && memchr(head, '\n', size) == NULL && memchr(head, '\r', size) != NULL) {
        lines->line_end = '\r';
    }
}

pm_lines *pm_lines_new(int fd, const uint8_t *head, size_t head_size, const char *name,
                       GError **error) {
    pm_source *source = open_source(fd, head, head_size, name, error);
    if (source == NULL) {
        return NULL;
    }
    g_autoptr(pm_lines) lines = g_new(pm_lines, 1);
    *lines = (pm_lines){
        .name = name, .source = source, .unread = &source->window.bytes, .line_end = '\n'};
    read_head(lines);
    return pm_lines_check(lines, error) ? g_steal_pointer(&lines) : NULL;
}

void pm_lines_free(pm_lines *lines) {
    if (lines != NULL) {
        g_clear_error(&lines->error);
        pm_source_free(lines->source);
        g_free(lines);
    }
}

void pm_lines_fail(pm_lines *lines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (lines->error == NULL) {
        pm_fail(&lines->error, "%s, line %" PRIu64 ": %s", lines->name, lines->number, problem);
    }
    stop(lines);
}

void pm_lines_skip(pm_lines *lines) {
    if (lines->skipped++ == 0) {
        lines->first_skipped = lines->number;
    }
}

bool pm_lines_check(pm_lines *lines, GError **error) {
    if (lines->error == NULL) {
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&lines->error));
    return false;
}

double pm_lines_progress(const pm_lines *lines) {
    const pm_source *source = lines->source;
    return source->end > 0 ? (double)pm_source_offset(source) / (double)source->end : 0;
}

static bool take_last_line(pm_lines *lines, pm_line *line) {
    size_t size = pm_cursor_left(lines->unread);
    if (size > 0) {
        lines->number++;
        lines->unterminated = true;
        *line = pm_line_trim((const char *)pm_cursor_take(lines->unread, size), size);
    }
    return size > 0;
}

static bool take_line(pm_lines *lines, pm_line *line) {
    const size_t limit = (size_t)MAX_LINE_MB << 20;
    while (!pm_lines_next_at_hand(lines, line)) {
        size_t size = pm_cursor_left(lines->unread);
        if (size > limit) {
            lines->number++;
            pm_lines_fail(lines, "the line is longer than the limit of %d MB", MAX_LINE_MB);
        }
        if (lines->exhausted) {
            return take_last_line(lines, line);
        }
        read_until(lines, MIN(2 * size, limit) + 1);
    }
    return true;
}

static const char *find_mark(pm_line line) {
    const char *first_byte = memchr(line.text, PM_BYTE_ORDER_MARK[0], line.size);
    if (first_byte == NULL) {
        return NULL;
    }
    return memmem(first_byte, line.size - (size_t)(first_byte - line.text), PM_BYTE_ORDER_MARK,
                  strlen(PM_BYTE_ORDER_MARK));
}

// Files that were joined have a mark where each starts, also if the one before lacks a line end.
bool pm_lines_next(pm_lines *lines, pm_line *line) {
    if (!take_line(lines, line)) {
        return false;
    }
    const size_t mark_size = strlen(PM_BYTE_ORDER_MARK);
    const char *mark = find_mark(*line);
    while (mark == line->text) {
        *line = (pm_line){line->text + mark_size, line->size - mark_size};
        mark = find_mark(*line);
    }
    if (mark != NULL) {
        *line = pm_line_trim(line->text, (size_t)(mark - line->text));
        lines->unread->at = (const uint8_t *)mark;
        lines->unterminated = false;
    }
    return true;
}
