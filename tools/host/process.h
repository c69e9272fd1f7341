// A running process, seen through /proc. It stays the same process when its PID is reused.
//
// Whatever the process controls is distrusted: its paths are resolved inside its own root, and
// files are made and removed there with its own rights.
#pragma once

#include "base/file.h"

#include <sys/types.h>

G_BEGIN_DECLS

typedef struct {
    pid_t pid;       // as the tool sees it
    pid_t inner_pid; // in its own PID namespace, which names its files in /tmp
    pid_t parent;
    uid_t uid; // effective, as the tool sees them
    gid_t gid;
    char state; // as in ps(1)
    bool catches_quit;
    char name[16];
    int directory; // /proc/PID
    int root;      // for pm_file_open: AT_FDCWD when the process sees the tool's own files
    int mounts;    // its mount namespace, held so that `root` outlasts the process; or -1
} pm_process;

// Fails, with the remedy, when there is no such process or the user may not inspect it.
pm_process *pm_process_open(pid_t pid, GError **error);
// Stands for a process that ended before it could be opened, with the root and user of `parent`,
// or else the tool's. Its inner PID is 0 when unknown.
pm_process *pm_process_stand_in(pid_t pid, const pm_process *parent);
// Another reference. Each is given up with pm_process_free.
pm_process *pm_process_ref(pm_process *process);
void pm_process_free(pm_process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_process, pm_process_free)

// Reads a PID as a user types it. The error is one of usage.
bool pm_process_parse_pid(const char *text, pid_t *pid, GError **error);
// The PIDs of all processes, as pid_t.
GArray *pm_process_list(void);
// The parent of a process; 0 when `pid` is gone or names a thread. Cheaper than opening it.
pid_t pm_process_parent_of(pid_t pid);

// Brings the fields up to date. False, with the fields kept, when the process has ended.
bool pm_process_refresh(pm_process *process);
// Tells the same much more cheaply, and changes nothing.
bool pm_process_is_running(const pm_process *process);
// Seconds since the process started.
double pm_process_age(const pm_process *process);
// A file of /proc/PID with a NUL appended, or null. `size` may be null.
char *pm_process_read(const pm_process *process, const char *name, size_t *size);
// The strings of "cmdline" or "environ".
GStrv pm_process_read_strings(const pm_process *process, const char *name);
// The ids of its threads, as pid_t.
GArray *pm_process_threads(const pm_process *process);
// A thread's id in the process's own PID namespace; 0 when it has ended.
pid_t pm_process_inner_tid(const pm_process *process, pid_t tid);
// Whether a thread has this name, or what HotSpot shortens it to.
bool pm_process_has_thread(const pm_process *process, const char *name);

// Whether it has the calling thread's user and group.
bool pm_process_has_our_identity(const pm_process *process);
// Whether pm_process_assume_identity would succeed. The error gives the remedy.
bool pm_process_check_identity(const pm_process *process, GError **error);
// Between these two calls, the calling thread alone has the process's user and groups. Without the
// privilege for that, the first returns false, with the cause in errno, and changes nothing.
bool pm_process_assume_identity(const pm_process *process);
void pm_process_restore_identity(void);

// An O_PATH descriptor for a directory inside the process's root, or -1.
int pm_process_open_directory(const pm_process *process, const char *path, GError **error);
// Opens a regular file that belongs to the process's user and is no symbolic link, or returns -1.
int pm_process_open_own(const pm_process *process, const char *path, GError **error);
// Removes a file, if the process's user could.
void pm_process_remove_at(const pm_process *process, int directory, const char *name);
// The same in the process's /tmp.
void pm_process_remove_temporary(const pm_process *process, const char *name);

G_END_DECLS
