// Opening files that someone else may control.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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

// Raises this process's limit on open files as far as it may. Later children inherit that.
void pm_file_allow_many(void);

// Where the files of recorded processes are found: this machine, a container, a saved recording.
// `open` works as pm_file_open does, for `path` as process `pid` saw it. The caller closes the
// descriptor, and reads it only by offset, because it may be shared.
typedef struct pm_files {
    int (*open)(struct pm_files *files, uint32_t pid, const char *path, pm_open_mode mode,
                GError **error);
} pm_files;

G_END_DECLS
