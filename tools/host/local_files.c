#include "host/local_files.h"

#include "base/error.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/proc.h"
#include "host/mapped_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    pm_files files;
    char *jit_dir, *symfs;
    bool saved;
    int64_t recorded_by;
} local_files;

static bool is_missing(int fd, GError **error) {
    return fd < 0 && g_error_matches(*error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
}

static int open_under(const char *directory, const char *path, pm_open_mode mode, GError **error) {
    int root = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        pm_fail_errno(error, "%s", directory);
        return -1;
    }
    int fd = pm_file_open(root, path, mode, error);
    close(root);
    if (fd < 0) {
        g_prefix_error(error, "%s%s", directory, path[0] == '/' ? "" : "/");
    }
    return fd;
}

// The root of a live process that sees other files than we do, or null.
static char *foreign_root(uint32_t pid) {
    g_autofree char *root = g_strdup_printf("/proc/%u/root", pid);
    g_autofree char *mounts = g_strdup_printf("/proc/%u/ns/mnt", pid);
    const char *const theirs[] = {root, mounts};
    const char *const ours[] = {"/", "/proc/self/ns/mnt"};
    for (size_t i = 0; i < G_N_ELEMENTS(theirs); i++) {
        struct stat their;
        struct stat our;
        if (stat(theirs[i], &their) == 0 && stat(ours[i], &our) == 0 &&
            !pm_file_is_same(&their, &our)) {
            return g_steal_pointer(&root);
        }
    }
    return NULL;
}

static int open_path(pm_files *files, uint32_t pid, const char *path, GError **error) {
    const local_files *local = (const local_files *)files;
    g_autofree char *own = NULL;
    if (local->saved) {
        own = g_strdup_printf("%s/%u", local->symfs, pid);
    } else if (local->symfs == NULL && !g_str_has_prefix(path, "/proc/")) {
        own = foreign_root(pid);
    }
    int fd = own != NULL ? open_under(own, path, PM_OPEN_FOLLOW, NULL) : -1;
    if (fd >= 0) {
        return fd;
    }
    return local->symfs != NULL ? open_under(local->symfs, path, PM_OPEN_FOLLOW, error)
                                : pm_file_open(AT_FDCWD, path, PM_OPEN_FOLLOW, error);
}

// A process that started after the recording only has the same PID as the recorded one.
static bool is_reused(const local_files *local, const pm_proc *process) {
    return local->recorded_by != 0 && process->started > local->recorded_by;
}

static bool is_alive(const local_files *local, uint32_t pid) {
    pm_proc process;
    return pm_proc_read(pid, &process) && !is_reused(local, &process);
}

static int open_mapped(pm_files *files, uint32_t pid, const char *path, uint64_t inode,
                       GError **error) {
    if (!is_alive((const local_files *)files, pid)) {
        pm_fail(error, "%s: its process has ended", path);
        return -1;
    }
    g_autoptr(pm_process) process = pm_process_open((pid_t)pid, error);
    return process != NULL ? pm_mapped_file_open(process, path, inode, error) : -1;
}

// A saved recording keeps a copy of the thread's status file.
static uint32_t inner_tid(pm_files *files, uint32_t pid, uint32_t tid) {
    enum { MAX_STATUS_SIZE = 1 << 20 };
    const local_files *local = (const local_files *)files;
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/status", pid, tid);
    int fd = local->saved || is_alive(local, pid) ? open_path(files, pid, path, NULL) : -1;
    if (fd < 0) {
        return 0;
    }
    g_autoptr(GString) status = g_string_new(NULL);
    pm_read_rest(fd, 0, status, MAX_STATUS_SIZE, path, NULL);
    close(fd);
    uint64_t inner = 0;
    pm_proc_status_field(status->str, "NSpid", -1, 10, &inner);
    return (uint32_t)inner;
}

// The same file, under the name that the process gave it in its own PID namespace.
static char *inner_path(const char *path, uint32_t pid, uint32_t inner_pid) {
    g_autofree char *prefix = g_strdup_printf("/tmp/perf-%u.", pid);
    return g_str_has_prefix(path, prefix)
               ? g_strdup_printf("/tmp/perf-%u.%s", inner_pid, path + strlen(prefix))
               : g_strdup(path);
}

// Anyone can plant a file in /tmp. A journal proves whose it is by its content; the others do not.
static bool check_origin(const local_files *local, int fd, const char *path, const pm_proc *process,
                         GError **error) {
    struct stat status;
    if (fstat(fd, &status) != 0) {
        return pm_fail_errno(error, "%s", path);
    }
    bool journal = g_str_has_suffix(path, ".journal");
    bool alive = process != NULL && !is_reused(local, process);
    if (process != NULL && !journal) {
        int64_t written = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
        bool left_by_earlier = alive && written < process->started;
        bool written_by_later = !alive && written >= process->started;
        if (left_by_earlier || written_by_later) {
            return pm_fail(error, "%s is from another process with the same PID", path);
        }
    }
    bool ours = status.st_uid == 0 || status.st_uid == geteuid();
    bool its_own = alive ? status.st_uid == process->uid : journal;
    if (!ours && !its_own) {
        return pm_fail(error, "%s belongs to user %u; to trust it, name its folder with --jit-dir",
                       path, (unsigned)status.st_uid);
    }
    return true;
}

static int open_jit(pm_files *files, uint32_t pid, const char *path, GError **error) {
    const local_files *local = (const local_files *)files;
    if (local->jit_dir != NULL) {
        g_autofree char *name = g_path_get_basename(path);
        return open_under(local->jit_dir, name, PM_OPEN_NOFOLLOW, error);
    }
    pm_proc process;
    bool exists = pm_proc_read(pid, &process);
    g_autoptr(GError) failure = NULL;
    int fd = -1;
    if (exists) {
        g_autofree char *root = foreign_root(pid);
        g_autofree char *inner = inner_path(path, pid, process.inner_pid);
        fd = root != NULL ? open_under(root, inner, PM_OPEN_NOFOLLOW, &failure)
                          : pm_file_open(AT_FDCWD, inner, PM_OPEN_NOFOLLOW, &failure);
    }
    if (!exists || is_missing(fd, &failure)) {
        g_clear_error(&failure);
        fd = pm_file_open(AT_FDCWD, path, PM_OPEN_NOFOLLOW, &failure);
    }
    if (fd >= 0 && !check_origin(local, fd, path, exists ? &process : NULL, &failure)) {
        close(fd);
        fd = -1;
    }
    if (fd < 0) {
        g_propagate_error(error, g_steal_pointer(&failure));
    }
    return fd;
}

pm_files *pm_local_files_new(const char *jit_dir, const char *symfs, int64_t recorded_by) {
    local_files *local = g_new(local_files, 1);
    *local = (local_files){.files = {.open_path = open_path,
                                     .open_mapped = symfs == NULL ? open_mapped : NULL,
                                     .open_jit = open_jit,
                                     .inner_tid = inner_tid},
                           .jit_dir = g_strdup(jit_dir),
                           .symfs = g_strdup(symfs),
                           .recorded_by = recorded_by};
    return &local->files;
}

pm_files *pm_saved_files_new(const char *jit_dir, const char *root) {
    pm_files *files = pm_local_files_new(jit_dir, root, 0);
    ((local_files *)files)->saved = true;
    return files;
}

void pm_local_files_free(pm_files *files) {
    local_files *local = (local_files *)files;
    if (local != NULL) {
        g_free(local->jit_dir);
        g_free(local->symfs);
        g_free(local);
    }
}
