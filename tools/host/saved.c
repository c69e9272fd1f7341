#include "host/saved.h"

#include "base/copy.h"
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct pm_saved {
    char *directory;
    bool made_directory;
    int recording;
};

// Another user could plant links in a folder of theirs.
static bool claim_directory(pm_saved *saved, GError **error) {
    const char *directory = saved->directory;
    saved->made_directory = mkdir(directory, 0700) == 0;
    struct stat status;
    if ((!saved->made_directory && errno != EEXIST) || stat(directory, &status) != 0) {
        return pm_fail_errno(error, "--save %s", directory);
    }
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    if (listing == NULL || g_dir_read_name(listing) != NULL || status.st_uid != geteuid()) {
        return pm_fail(error,
                       "--save %s: it exists; name a new folder, or an empty one of your own",
                       directory);
    }
    return chmod(directory, 0700) == 0 || pm_fail_errno(error, "--save %s", directory);
}

static int create(const char *path, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) {
        pm_fail_errno(error, "%s", path);
    }
    return fd;
}

pm_saved *pm_saved_new(const char *directory, GError **error) {
    g_autoptr(pm_saved) saved = g_new(pm_saved, 1);
    *saved = (pm_saved){.directory = g_strdup(directory), .recording = -1};
    if (!claim_directory(saved, error)) {
        return NULL;
    }
    g_autofree char *path = pm_saved_path(saved, PM_SAVED_RECORDING);
    saved->recording = create(path, error);
    return saved->recording >= 0 ? g_steal_pointer(&saved) : NULL;
}

void pm_saved_free(pm_saved *saved) {
    if (saved == NULL) {
        return;
    }
    if (saved->recording >= 0) {
        if (lseek(saved->recording, 0, SEEK_END) == 0) {
            g_autofree char *path = pm_saved_path(saved, PM_SAVED_RECORDING);
            unlink(path);
        }
        close(saved->recording);
    }
    if (saved->made_directory) {
        rmdir(saved->directory); // fails unless it is empty
    }
    g_free(saved->directory);
    g_free(saved);
}

int pm_saved_recording(const pm_saved *saved) {
    return saved->recording;
}

char *pm_saved_path(const pm_saved *saved, const char *name) {
    return g_build_filename(saved->directory, name, NULL);
}

static bool concatenate(const int *files, size_t count, const char *path, GError **error) {
    int fd = create(path, error);
    if (fd < 0) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!pm_copy_content(files[i], fd)) {
            pm_fail_errno(error, "%s", path);
            close(fd);
            return false;
        }
    }
    return close(fd) == 0 || pm_fail_errno(error, "%s", path);
}

// A later JVM with the same PID gets another name. A journal's content tells whose it is.
bool pm_saved_add_journal(pm_saved *saved, pid_t pid, const int *files, size_t count,
                          GError **error) {
    g_autofree char *path = g_strdup_printf("%s/perf-%d.journal", saved->directory, pid);
    for (int number = 2; g_file_test(path, G_FILE_TEST_EXISTS); number++) {
        g_free(path);
        path = g_strdup_printf("%s/perf-%d_%d.journal", saved->directory, pid, number);
    }
    return concatenate(files, count, path, error);
}

// A map's content does not tell whose it is, so two with one PID must name the code of neither.
bool pm_saved_add_map(pm_saved *saved, pid_t pid, int map, GError **error) {
    g_autofree char *path = g_strdup_printf("%s/perf-%d.map", saved->directory, pid);
    bool contested = g_file_test(path, G_FILE_TEST_EXISTS);
    if (!concatenate(&map, contested ? 0 : 1, path, error)) {
        return false;
    }
    // Its age is all that tells it from one that an earlier process with this PID left.
    struct stat status;
    if (fstat(map, &status) == 0) {
        utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
    }
    return true;
}

bool pm_saved_add_thread(pm_saved *saved, pid_t pid, pid_t tid, pid_t inner_tid, GError **error) {
    g_autofree char *folder =
        g_strdup_printf("%s/" PM_SAVED_ROOT "/%d/proc/%d/task/%d", saved->directory, pid, pid, tid);
    if (g_mkdir_with_parents(folder, 0700) != 0) {
        return pm_fail_errno(error, "%s", folder);
    }
    g_autofree char *path = g_build_filename(folder, "status", NULL);
    g_autofree char *text = g_strdup_printf("NSpid:\t%d\t%d\n", tid, inner_tid);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}
