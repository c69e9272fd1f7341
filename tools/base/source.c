#include "base/source.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    // A file is mapped in parts, so that neither memory nor address space grows with its size.
    MAP_SIZE = 4 << 20,
    // The most that an ordinary user may ask for. perf then rarely has to wait for the reader.
    PIPE_SIZE = 1 << 20,
};

static pm_source *source_new(int fd, const char *name, GError **error) {
    int own = pm_file_share(fd, name, error);
    if (own < 0) {
        return NULL;
    }
    pm_source *source = g_new0(pm_source, 1);
    source->name = g_strdup(name);
    source->fd = own;
    source->cancel_fd = -1;
    return source;
}

pm_source *pm_source_new_file(int fd, uint64_t start, uint64_t end, const char *name,
                              GError **error) {
    pm_source *source = source_new(fd, name, error);
    if (source != NULL) {
        source->next = MIN(start, end);
        source->end = end;
    }
    return source;
}

pm_source *pm_source_new_pipe(int fd, const uint8_t *head, size_t head_size, const char *name,
                              GError **error) {
    g_autoptr(pm_source) source = source_new(fd, name, error);
    if (source == NULL) {
        return NULL;
    }
    source->cancel_fd = eventfd(0, EFD_CLOEXEC);
    if (source->cancel_fd < 0) {
        pm_fail_errno(error, "cannot read %s", name);
        return NULL;
    }
    if (fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE) {
        fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    }
    if (head_size > 0) {
        size_t room = 0;
        memcpy(pm_window_reserve(&source->window, head_size, &room), head, head_size);
        source->window.bytes.end += head_size;
        source->next = head_size;
    }
    return g_steal_pointer(&source);
}

void pm_source_free(pm_source *source) {
    if (source == NULL) {
        return;
    }
    pm_window_clear(&source->window);
    if (pm_source_is_pipe(source)) {
        close(source->cancel_fd);
    }
    close(source->fd);
    g_free(source->name);
    g_free(source);
}

void pm_source_cancel(pm_source *source) {
    if (pm_source_is_pipe(source)) {
        eventfd_write(source->cancel_fd, 1);
    }
}

static pm_read_status map_more(pm_source *source, size_t size, GError **error) {
    if (source->next == source->end) {
        return PM_READ_END;
    }
    uint64_t offset = pm_source_offset(source);
    uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    size_t length = MIN(source->end - offset, MAX(size, MAP_SIZE));
    pm_block *block = pm_block_map(source->fd, offset - lead, lead + length);
    if (block == NULL) {
        pm_fail_errno(error, "cannot read %s", source->name);
        return PM_READ_ERROR;
    }
    pm_block_unref(source->window.block);
    source->window.block = block;
    source->window.bytes = pm_cursor_of(block->data + lead, length);
    source->next = offset + length;
    return PM_READ_RECORD;
}

static pm_read_status read_more(pm_source *source, size_t size, GError **error) {
    struct pollfd waited[] = {{source->fd, POLLIN, 0}, {source->cancel_fd, POLLIN, 0}};
    int ready = poll(waited, G_N_ELEMENTS(waited), -1);
    if (waited[1].revents != 0) {
        return PM_READ_END;
    }
    size_t room = 0;
    size_t missing = size - pm_cursor_left(&source->window.bytes);
    uint8_t *space = pm_window_reserve(&source->window, missing, &room);
    ssize_t count = ready < 0 ? -1 : read(source->fd, space, room);
    if (count > 0) {
        source->window.bytes.end += count;
        source->next += (uint64_t)count;
    } else if (count == 0) {
        return PM_READ_END;
    } else if (errno != EINTR && errno != EAGAIN) {
        pm_fail_errno(error, "cannot read %s", source->name);
        return PM_READ_ERROR;
    }
    return PM_READ_RECORD;
}

pm_read_status pm_source_fill(pm_source *source, size_t size, GError **error) {
    pm_read_status status = PM_READ_RECORD;
    while (status == PM_READ_RECORD && pm_cursor_left(&source->window.bytes) < size) {
        status = pm_source_is_pipe(source) ? read_more(source, size, error)
                                           : map_more(source, size, error);
    }
    return status;
}

pm_read_status pm_source_skip(pm_source *source, uint64_t *size, GError **error) {
    while (*size > 0) {
        pm_read_status status = pm_source_fill(source, 1, error);
        if (status != PM_READ_RECORD) {
            return status;
        }
        uint64_t step = MIN(*size, pm_cursor_left(&source->window.bytes));
        pm_cursor_take(&source->window.bytes, step);
        *size -= step;
    }
    return PM_READ_RECORD;
}
