// Opens an input, tells its kind from its content, and feeds it to the resolver.
#include "base/error.h"
#include "resolve/local_files.h"
#include "resolve/resolver.h"
#include "resolve/text_input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 8,
    RECORDS_PER_PROGRESS = 1 << 14,
};

static pm_profile *resolve_records(pm_reader *reader, const pm_resolve_options *options,
                                   GError **error) {
    const pm_recording *recording = pm_reader_recording(reader);
    g_autoptr(pm_resolver) resolver = pm_resolver_new(recording, options);
    pm_record record;
    pm_read_status status = PM_READ_RECORD;
    for (uint64_t count = 1; (status = pm_reader_next(reader, &record, error)) == PM_READ_RECORD;
         count++) {
        pm_resolver_add(resolver, &record);
        if (count % RECORDS_PER_PROGRESS == 0 && options->progress != NULL &&
            recording->bytes_total > 0) {
            options->progress((double)recording->bytes_read / (double)recording->bytes_total);
        }
    }
    return status == PM_READ_END ? pm_resolver_take(resolver, error) : NULL;
}

static bool read_head(int fd, const char *name, uint8_t *head, size_t *size, GError **error) {
    while (*size < HEAD_SIZE) {
        ssize_t got = read(fd, head + *size, HEAD_SIZE - *size);
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            return pm_fail_errno(error, "%s", name);
        }
        *size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static pm_profile *resolve_fd(int fd, const char *name, pm_resolve_options options,
                              GError **error) {
    struct stat status;
    if (fstat(fd, &status) != 0) {
        pm_fail_errno(error, "%s", name);
        return NULL;
    }
    uint8_t head[HEAD_SIZE];
    size_t size = 0;
    if (!S_ISDIR(status.st_mode) && !read_head(fd, name, head, &size, error)) {
        return NULL;
    }
    if (S_ISDIR(status.st_mode) || pm_reader_recognises(head, size)) {
        g_autoptr(pm_reader) reader = pm_reader_open(fd, head, size, name, error);
        return reader != NULL ? resolve_records(reader, &options, error) : NULL;
    }
    int64_t written =
        S_ISREG(status.st_mode) ? (status.st_mtim.tv_sec + 1) * INT64_C(1000000000) : 0;
    pm_files *files = pm_local_files_new(options.jit_dir, options.symfs, written);
    options.files = options.files != NULL ? options.files : files;
    pm_profile *profile = pm_resolve_text(fd, head, size, name, &options, error);
    pm_local_files_free(files);
    return profile;
}

static pm_profile *resolve_file(const char *path, const pm_resolve_options *options,
                                GError **error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        pm_fail_errno(error, "%s", path);
        return NULL;
    }
    pm_profile *profile = resolve_fd(fd, path, *options, error);
    close(fd);
    return profile;
}

// The layout that `perfmap record --save` writes: see doc/record.md.
static pm_profile *resolve_saved(const char *directory, const char *data,
                                 pm_resolve_options options, GError **error) {
    g_autofree char *kallsyms = g_build_filename(directory, "kallsyms", NULL);
    g_autofree char *off_cpu = g_build_filename(directory, "off-cpu", NULL);
    g_autofree char *root = g_build_filename(directory, "root", NULL);
    if (options.kallsyms == NULL && g_file_test(kallsyms, G_FILE_TEST_EXISTS)) {
        options.kallsyms = kallsyms;
    }
    options.off_cpu |= g_file_test(off_cpu, G_FILE_TEST_EXISTS);
    options.jit_dir = options.jit_dir != NULL ? options.jit_dir : directory;
    pm_files *files = NULL;
    if (options.symfs == NULL && g_file_test(root, G_FILE_TEST_IS_DIR)) {
        options.files = files = pm_saved_files_new(options.jit_dir, root);
        options.symfs = root;
    }
    pm_profile *profile = resolve_file(data, &options, error);
    pm_local_files_free(files);
    return profile;
}

static bool check_path(const char *option, const char *path, int flags, GError **error) {
    int fd = path != NULL ? open(path, flags | O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0) {
        close(fd);
    }
    return path == NULL || fd >= 0 || pm_fail_errno(error, "%s %s", option, path);
}

pm_profile *pm_resolve_path(const char *path, const pm_resolve_options *options, GError **error) {
    if (!check_path("--jit-dir", options->jit_dir, O_DIRECTORY, error) ||
        !check_path("--symfs", options->symfs, O_DIRECTORY, error) ||
        !check_path("--kallsyms", options->kallsyms, 0, error)) {
        return NULL;
    }
    // Each binary and journal in use keeps a descriptor, and a system-wide recording has thousands.
    pm_file_allow_many();
    if (strcmp(path, "-") == 0) {
        return resolve_fd(STDIN_FILENO, "standard input", *options, error);
    }
    g_autofree char *data = g_build_filename(path, "perf.data", NULL);
    return g_file_test(data, G_FILE_TEST_EXISTS) ? resolve_saved(path, data, *options, error)
                                                 : resolve_file(path, options, error);
}
