#include "jvm/library.h"

#include "base/copy.h"
#include "base/error.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LIBRARY_NAME "libperfmap.so"
#define COPY_PREFIX "libperfmap-copy-"

struct pm_library_copy {
    const pm_process *process;
    int directory;
    char *name, *path;
};

char *pm_library_find(GError **error) {
    g_autofree char *executable = g_file_read_link("/proc/self/exe", error);
    if (executable == NULL) {
        return NULL;
    }
    g_autofree char *directory = g_path_get_dirname(executable);
    static const char *const places[] = {LIBRARY_NAME, PM_LIBDIR_FROM_BINDIR "/" LIBRARY_NAME};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_canonicalize_filename(places[i], directory);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            return g_steal_pointer(&path);
        }
    }
    pm_fail(error, "the agent is missing: there is no %s or %s in %s; build or install it",
            places[0], places[1], directory);
    return NULL;
}

static bool allows_execution(int fd) {
    struct statvfs system;
    return fstatvfs(fd, &system) == 0 && (system.f_flag & ST_NOEXEC) == 0;
}

bool pm_library_is_visible(const pm_process *process, const char *library) {
    if (!pm_process_assume_identity(process)) {
        return false;
    }
    int fd = pm_file_open(process->root, library, PM_OPEN_FOLLOW, NULL);
    pm_process_restore_identity();
    if (fd < 0) {
        return false;
    }
    struct stat ours;
    struct stat theirs;
    bool visible = stat(library, &ours) == 0 && fstat(fd, &theirs) == 0 &&
                   pm_file_is_same(&ours, &theirs) && allows_execution(fd);
    close(fd);
    return visible;
}

static bool write_copy(const pm_library_copy *copy, int source) {
    if (!pm_process_assume_identity(copy->process)) {
        return false;
    }
    int fd = openat(copy->directory, copy->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0500);
    pm_process_restore_identity();
    if (fd < 0) {
        return false;
    }
    bool copied = pm_copy_content(source, fd);
    return close(fd) == 0 && copied;
}

static pm_library_copy *copy_into(const pm_process *process, const char *directory, int source) {
    int fd = pm_process_open_directory(process, directory, NULL);
    if (fd < 0) {
        return NULL;
    }
    g_autoptr(pm_library_copy) copy = g_new0(pm_library_copy, 1);
    copy->process = process;
    copy->directory = fd;
    copy->name = g_strdup_printf(COPY_PREFIX "%08x%08x.so", g_random_int(), g_random_int());
    copy->path = g_build_filename(directory, copy->name, NULL);
    return allows_execution(fd) && write_copy(copy, source) ? g_steal_pointer(&copy) : NULL;
}

pm_library_copy *pm_library_copy_new(const pm_process *process, const char *library,
                                     GError **error) {
    int source = pm_file_open(AT_FDCWD, library, PM_OPEN_FOLLOW, error);
    if (source < 0) {
        return NULL;
    }
    // Hardened systems mount some of these noexec.
    static const char *const directories[] = {"/tmp", "/var/tmp", "/dev/shm"};
    pm_library_copy *copy = NULL;
    for (size_t i = 0; copy == NULL && i < G_N_ELEMENTS(directories); i++) {
        copy = copy_into(process, directories[i], source);
    }
    close(source);
    if (copy == NULL) {
        pm_fail(error,
                "JVM %d cannot read %s, and its /tmp, /var/tmp and /dev/shm are all missing, full, "
                "read-only or noexec; make the file visible to it under that path",
                process->pid, library);
    }
    return copy;
}

void pm_library_copy_free(pm_library_copy *copy) {
    if (copy == NULL) {
        return;
    }
    pm_process_remove_at(copy->process, copy->directory, copy->name);
    close(copy->directory);
    g_free(copy->name);
    g_free(copy->path);
    g_free(copy);
}

const char *pm_library_copy_path(const pm_library_copy *copy) {
    return copy->path;
}

bool pm_library_is_copy(const char *path) {
    return strstr(path, "/" COPY_PREFIX) != NULL;
}
