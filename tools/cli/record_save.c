#include "cli/record_save.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct pm_save {
    char *directory, *recording_path, *mark_path;
    bool made_directory;
    int recording;
};

// Another user could plant links in a folder of theirs.
static bool claim_directory(pm_save *save, GError **error) {
    save->made_directory = mkdir(save->directory, 0700) == 0;
    struct stat status;
    if ((!save->made_directory && errno != EEXIST) || stat(save->directory, &status) != 0) {
        return pm_fail_errno(error, "--save %s", save->directory);
    }
    g_autoptr(GDir) listing = g_dir_open(save->directory, 0, NULL);
    if (listing == NULL || g_dir_read_name(listing) != NULL || status.st_uid != geteuid()) {
        return pm_fail(error,
                       "--save %s: it exists; name a new folder, or an empty one of your own",
                       save->directory);
    }
    return chmod(save->directory, 0700) == 0 || pm_fail_errno(error, "--save %s", save->directory);
}

static int create(const char *path, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        pm_fail_errno(error, "%s", path);
    }
    return fd;
}

static bool create_files(pm_save *save, bool off_cpu, GError **error) {
    save->recording = create(save->recording_path, error);
    if (save->recording < 0 || !off_cpu) {
        return save->recording >= 0;
    }
    int mark = create(save->mark_path, error);
    return mark >= 0 && close(mark) == 0;
}

pm_save *pm_save_new(const char *directory, bool off_cpu, GError **error) {
    pm_save *save = g_new(pm_save, 1);
    *save = (pm_save){.directory = g_strdup(directory),
                      .recording_path = g_build_filename(directory, "perf.data", NULL),
                      .mark_path = g_build_filename(directory, "off-cpu", NULL),
                      .recording = -1};
    if (!claim_directory(save, error) || !create_files(save, off_cpu, error)) {
        pm_save_free(save);
        return NULL;
    }
    return save;
}

void pm_save_free(pm_save *save) {
    if (save == NULL) {
        return;
    }
    if (save->recording >= 0) {
        if (lseek(save->recording, 0, SEEK_CUR) == 0) {
            unlink(save->recording_path);
            unlink(save->mark_path);
        }
        close(save->recording);
    }
    if (save->made_directory) {
        rmdir(save->directory); // fails unless it is empty
    }
    g_free(save->directory);
    g_free(save->recording_path);
    g_free(save->mark_path);
    g_free(save);
}

int pm_save_recording(const pm_save *save) {
    return save->recording;
}

bool pm_save_finish(pm_save *save, int write_error, pm_targets *targets,
                    const pm_resolver *resolver, GError **error) {
    g_autofree char *symfs = g_build_filename(save->directory, "root", NULL);
    g_autofree char *kallsyms = g_build_filename(save->directory, "kallsyms", NULL);
    if (!pm_targets_save(targets, save->directory, error) ||
        !pm_resolver_save_symbols(resolver, symfs, kallsyms, error)) {
        return false;
    }
    errno = write_error;
    return write_error == 0 || pm_fail_errno(error, "%s is cut short", save->recording_path);
}
