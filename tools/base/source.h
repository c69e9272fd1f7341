// The bytes of one file or pipe, seen through a window that moves forward.
#pragma once

#include "base/block.h"
#include "base/status.h"

typedef struct {
    pm_window window;
    char *name;
    int fd;        // the source's own
    int cancel_fd; // for a pipe; -1 for a file
    uint64_t next; // the offset in the input of the window's end
    uint64_t end;  // for a file: the offset to stop at
} pm_source;

// Both duplicate `fd`. `head` holds the bytes already taken from the pipe.
pm_source *pm_source_new_file(int fd, uint64_t start, uint64_t end, const char *name,
                              GError **error);
pm_source *pm_source_new_pipe(int fd, const uint8_t *head, size_t head_size, const char *name,
                              GError **error);
void pm_source_free(pm_source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_source, pm_source_free)

// Answers PM_READ_RECORD once the window holds `size` bytes, and PM_READ_END if it never will.
pm_read_status pm_source_fill(pm_source *source, size_t size, GError **error);
// Passes over `*size` bytes, which it counts down.
pm_read_status pm_source_skip(pm_source *source, uint64_t *size, GError **error);
// From any thread: makes a pipe end now, also for a thread that waits on it.
void pm_source_cancel(pm_source *source);

static inline bool pm_source_is_pipe(const pm_source *source) {
    return source->cancel_fd >= 0;
}

// The offset in the input of the first unread byte.
static inline uint64_t pm_source_offset(const pm_source *source) {
    return source->next - pm_cursor_left(&source->window.bytes);
}
