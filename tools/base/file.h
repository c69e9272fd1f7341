// Opening files that someone else may control.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

G_BEGIN_DECLS

typedef enum {
    PM_OPEN_FOLLOW,   // binaries: symlinks are normal
    PM_OPEN_NOFOLLOW, // maps, journals and dumps: the last component must not be a symlink
} pm_open_mode;

// An O_PATH descriptor, which has no side effect on a FIFO or a device; or -1 with errno set.
// `root` is as for pm_file_open, and `flags` are further open(2) flags.
int pm_file_locate(int root, const char *path, int flags);

// Opens a regular file for reading. A FIFO or device is refused without being opened.
// `root` is AT_FDCWD, or a directory that the path and its symlinks cannot leave.
// Returns a descriptor, or -1 with an error (G_FILE_ERROR_NOENT when the file is missing).
int pm_file_open(int root, const char *path, pm_open_mode mode, GError **error);

// Another descriptor for the same open file, or -1. `name` is for the message.
int pm_file_share(int fd, const char *name, GError **error);

static inline bool pm_file_is_same(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

// Raises this process's limit on open files as far as it may. Later children inherit that.
void pm_file_allow_many(void);

// Where the files of recorded processes are found: this machine, a container, a saved recording.
//
// `pid` is always the recording's. Each `open_` returns a descriptor, or -1 with an error, as
// pm_file_open does. The caller closes it, and reads it only by offset, because it may be shared.
typedef struct pm_files pm_files;

struct pm_files {
    // A binary or a debug file, by its path as the process saw it.
    int (*open_path)(pm_files *files, uint32_t pid, const char *path, GError **error);
    // The file that the process mapped from `path`, which may be gone or lead to another by now.
    // `inode` is 0 when unknown. Null where no recorded process can be alive.
    int (*open_mapped)(pm_files *files, uint32_t pid, const char *path, uint64_t inode,
                       GError **error);
    // A journal, map or jitdump, if it can be trusted to be this process's. The first two are asked
    // for as /tmp/perf-PID.journal and .map, whatever the PID is in the process's own namespace.
    int (*open_jit)(pm_files *files, uint32_t pid, const char *path, GError **error);
    // Where a journal's successive files are held, open_jit gives each in turn, and then the last
    // again. This tells whether one has not been given yet. Null elsewhere.
    bool (*has_next_journal)(pm_files *files, uint32_t pid);
    // A thread's id in its own PID namespace; 0 when unknown.
    uint32_t (*inner_tid)(pm_files *files, uint32_t pid, uint32_t tid);
};

G_END_DECLS
