#include "import/perfdata/open.h"

#include "base/error.h"
#include "base/file.h"
#include "import/perfdata/header.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_THREAD_FILES = 4096 };

typedef struct {
    GPtrArray *sources;
    pm_metadata *metadata;
    bool in_directory; // what the header says
} opening;

static bool add_range(opening *open, int fd, uint64_t start, uint64_t end, const char *name,
                      GError **error) {
    pm_source *source = pm_source_new_file(fd, start, end, name, error);
    if (source != NULL) {
        g_ptr_array_add(open->sources, source);
        open->metadata->recording.bytes_total += end;
    }
    return source != NULL;
}

static int64_t nanoseconds(struct statx_timestamp time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

// Only the first file of a recording has a header.
static bool add_file(opening *open, int fd, const char *name, GError **error) {
    pm_recording *recording = &open->metadata->recording;
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_MTIME | STATX_BTIME, &status) != 0) {
        return pm_fail_errno(error, "cannot read %s", name);
    }
    pm_header header = {0, status.stx_size, false};
    if (open->sources->len == 0) {
        if (!pm_header_read(fd, header.data_end, name, open->metadata, &header, error)) {
            g_prefix_error(error, "cannot read %s: ", name);
            return false;
        }
        open->in_directory = header.in_directory;
        recording->created = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0;
    }
    recording->modified = MAX(recording->modified, nanoseconds(status.stx_mtime));
    return add_range(open, fd, header.data_start, header.data_end, name, error);
}

static bool add_lone_file(opening *open, int fd, const char *name, GError **error) {
    return add_file(open, fd, name, error) &&
           (!open->in_directory ||
            pm_fail(error,
                    "%s is one part of a recording made with --threads: give the directory "
                    "that holds it",
                    name));
}

static bool add_member(opening *open, int directory, const char *directory_name, const char *member,
                       GError **error) {
    int fd = pm_file_open(directory, member, PM_OPEN_FOLLOW, error);
    if (fd < 0) {
        g_prefix_error(error, "%s is not a whole perf recording: ", directory_name);
        return false;
    }
    g_autofree char *name = g_build_filename(directory_name, member, NULL);
    bool added = add_file(open, fd, name, error);
    close(fd);
    return added;
}

static int is_thread_file(const struct dirent *entry) {
    static const char prefix[] = "data.";
    return g_str_has_prefix(entry->d_name, prefix) &&
           g_ascii_string_to_unsigned(entry->d_name + strlen(prefix), 10, 0, G_MAXUINT, NULL, NULL);
}

// They are numbered from 0 without gaps, so one that is missing is an error. After `perf inject`
// there are none.
static bool add_thread_files(opening *open, int directory, const char *name, GError **error) {
    struct dirent **entries = NULL;
    int count = scandirat(directory, ".", &entries, is_thread_file, NULL);
    if (count < 0) {
        return pm_fail_errno(error, "cannot list %s", name);
    }
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    if (count > MAX_THREAD_FILES) {
        return pm_fail(error, "%s has more files than the limit of %d", name, MAX_THREAD_FILES);
    }
    for (int i = 0; i < count; i++) {
        g_autofree char *member = g_strdup_printf("data.%d", i);
        if (!add_member(open, directory, name, member, error)) {
            return false;
        }
    }
    return true;
}

static bool add_directory(opening *open, int fd, const char *name, GError **error) {
    return add_member(open, fd, name, "data", error) &&
           (!open->in_directory || add_thread_files(open, fd, name, error));
}

static bool copy_pipe(pm_source *pipe, int fd, GError **error) {
    pm_read_status status;
    while ((status = pm_source_fill(pipe, 1, error)) == PM_READ_RECORD) {
        pm_cursor *bytes = &pipe->window.bytes;
        ssize_t count = write(fd, bytes->at, pm_cursor_left(bytes));
        if (count < 0) {
            return pm_fail_errno(error, "cannot copy %s to %s", pipe->name, g_get_tmp_dir());
        }
        pm_cursor_take(bytes, (uint64_t)count);
    }
    return status == PM_READ_END;
}

// As in `zcat perf.data.gz | perfmap resolve -i -`. A file's names and build ids come after its
// records, so it cannot be read as it arrives.
static bool add_piped_file(opening *open, pm_source *pipe, GError **error) {
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("perfmap-XXXXXX", &path, error);
    if (fd < 0) {
        return false;
    }
    unlink(path);
    bool added = copy_pipe(pipe, fd, error) && add_lone_file(open, fd, pipe->name, error);
    open->metadata->recording.modified = 0;
    open->metadata->recording.created = 0;
    close(fd);
    return added;
}

static bool add_pipe(opening *open, pm_source *taken, GError **error) {
    g_autoptr(pm_source) pipe = taken;
    if (pipe == NULL || pm_source_fill(pipe, PM_PIPE_HEADER_SIZE, error) == PM_READ_ERROR) {
        return false;
    }
    bool piped = false;
    if (!pm_header_identify(pipe->window.bytes, &piped, error)) {
        g_prefix_error(error, "cannot read %s: ", pipe->name);
        return false;
    }
    if (!piped) {
        return add_piped_file(open, pipe, error);
    }
    pm_cursor_take(&pipe->window.bytes, PM_PIPE_HEADER_SIZE);
    g_ptr_array_add(open->sources, g_steal_pointer(&pipe));
    return true;
}

GPtrArray *pm_open_sources(int fd, const uint8_t *head, size_t head_size, const char *name,
                           pm_metadata *metadata, GError **error) {
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)pm_source_free);
    opening open = {sources, metadata, false};
    struct stat status;
    bool opened = false;
    if (fstat(fd, &status) != 0) {
        pm_fail_errno(error, "cannot read %s", name);
    } else if (S_ISDIR(status.st_mode)) {
        opened = add_directory(&open, fd, name, error);
    } else if (S_ISREG(status.st_mode)) {
        opened = add_lone_file(&open, fd, name, error);
    } else {
        opened = add_pipe(&open, pm_source_new_pipe(fd, head, head_size, name, error), error);
    }
    return opened ? g_steal_pointer(&sources) : NULL;
}
