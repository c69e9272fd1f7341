#include "text/lines.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 256 << 10, // stays in the second-level cache
    PIPE_SIZE = 1 << 20,
    MAX_LINE_MB = 16,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

static void stop(pm_lines *lines) {
    lines->exhausted = true;
    lines->at = lines->end;
}

// One byte of the buffer stays free, for the line end that the last line may lack.
static size_t room(const pm_lines *lines) {
    return lines->capacity - 1 - (size_t)(lines->end - lines->buffer);
}

static void read_more(pm_lines *lines) {
    ssize_t count = read(lines->fd, lines->end, room(lines));
    if (count >= 0) {
        lines->end += count;
        lines->bytes_read += (uint64_t)count;
        lines->exhausted = count == 0;
    } else if (errno == EAGAIN) {
        poll(&(struct pollfd){lines->fd, POLLIN, 0}, 1, -1);
    } else if (errno != EINTR) {
        pm_fail_errno(&lines->error, "cannot read %s", lines->name);
        stop(lines);
    }
}

pm_lines *pm_lines_new(int fd, const uint8_t *head, size_t head_size, const char *name) {
    pm_lines *lines = g_new(pm_lines, 1);
    size_t capacity = head_size + BUFFER_SIZE;
    char *buffer = g_malloc(capacity);
    *lines = (pm_lines){.fd = fd,
                        .name = name,
                        .buffer = buffer,
                        .capacity = capacity,
                        .at = buffer,
                        .end = buffer + head_size,
                        .bytes_read = head_size};
    if (head_size > 0) {
        memcpy(buffer, head, head_size);
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        lines->bytes_total = (uint64_t)status.st_size;
    } else {
        fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    }
    // A full buffer lets the kind of text be told in the same way from a pipe as from a file.
    while (room(lines) > 0 && !lines->exhausted) {
        read_more(lines);
    }
    size_t size = (size_t)(lines->end - lines->at);
    lines->line_end = !memchr(lines->at, '\n', size) && memchr(lines->at, '\r', size) ? '\r' : '\n';
    if (size >= strlen(byte_order_mark) &&
        memcmp(lines->at, byte_order_mark, strlen(byte_order_mark)) == 0) {
        lines->at += strlen(byte_order_mark);
    }
    return lines;
}

void pm_lines_free(pm_lines *lines) {
    if (lines != NULL) {
        g_clear_error(&lines->error);
        g_free(lines->buffer);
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

// Moves the unfinished line to the start of a buffer that has room after it.
static void make_room(pm_lines *lines) {
    size_t size = (size_t)(lines->end - lines->at);
    if (lines->at > lines->buffer) {
        memmove(lines->buffer, lines->at, size);
    }
    if (size > lines->capacity / 2) {
        lines->capacity *= 2;
        lines->buffer = g_realloc(lines->buffer, lines->capacity);
    }
    lines->at = lines->buffer;
    lines->end = lines->buffer + size;
}

char *pm_lines_refill(pm_lines *lines) {
    while (!lines->exhausted) {
        size_t searched = (size_t)(lines->end - lines->at);
        make_room(lines);
        read_more(lines);
        size_t size = (size_t)(lines->end - lines->at);
        char *end =
            size > searched ? memchr(lines->at + searched, lines->line_end, size - searched) : NULL;
        if ((end != NULL ? (size_t)(end - lines->at) : size) > (size_t)MAX_LINE_MB << 20) {
            lines->number++;
            pm_lines_fail(lines, "the line is longer than the limit of %d MB", MAX_LINE_MB);
        } else if (end != NULL) {
            return end;
        }
    }
    if (lines->at == lines->end) {
        return NULL;
    }
    lines->unterminated = true;
    return lines->end++;
}
