#include "import/text/lines.h"

#include "base/error.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINE_MB = 16 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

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
    size_t mark_size = strlen(byte_order_mark);
    if (size >= mark_size && memcmp(head, byte_order_mark, mark_size) == 0) {
        pm_cursor_take(lines->unread, mark_size);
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

bool pm_lines_next(pm_lines *lines, pm_line *line) {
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
