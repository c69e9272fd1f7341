#include "host/process.h"

#include "base/error.h"
#include "base/file.h"
#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *read_at(int directory, const char *name, size_t *size) {
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return NULL;
    }
    GString *text = g_string_new(NULL);
    char block[4096];
    for (ssize_t count = 0; (count = read(fd, block, sizeof block)) > 0;) {
        g_string_append_len(text, block, count);
    }
    close(fd);
    if (size != NULL) {
        *size = text->len;
    }
    return g_string_free(text, FALSE);
}

char *pm_process_read(const pm_process *process, const char *name, size_t *size) {
    return read_at(process->directory, name, size);
}

GStrv pm_process_read_strings(const pm_process *process, const char *name) {
    size_t size = 0;
    g_autofree char *text = pm_process_read(process, name, &size);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        g_strv_builder_add(strings, text + at);
    }
    return g_strv_builder_end(strings);
}

static uint32_t status_number(const char *status, const char *field, int column) {
    uint64_t value = 0;
    pm_proc_status_field(status, field, column, 10, &value);
    return (uint32_t)value;
}

// The kernel escapes newlines in the name that precedes it, so a process cannot forge the line.
static char status_state(const char *status) {
    static const char label[] = "\nState:\t";
    const char *line = status != NULL ? strstr(status, label) : NULL;
    return (char)(line != NULL ? line[strlen(label)] : 'X');
}

pid_t pm_process_parent_of(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = read_at(AT_FDCWD, path, NULL);
    if (status == NULL || (pid_t)status_number(status, "Tgid", 0) != pid) {
        return 0;
    }
    return (pid_t)status_number(status, "PPid", 0);
}

static bool read_status(pm_process *process) {
    g_autofree char *status = pm_process_read(process, "status", NULL);
    g_autofree char *name = pm_process_read(process, "comm", NULL);
    if (name == NULL || strchr("ZX", status_state(status)) != NULL) {
        return false;
    }
    process->state = status_state(status);
    process->pid = (pid_t)status_number(status, "Tgid", 0);
    process->inner_pid = (pid_t)status_number(status, "NStgid", -1);
    process->parent = (pid_t)status_number(status, "PPid", 0);
    process->uid = status_number(status, "Uid", 1);
    process->gid = status_number(status, "Gid", 1);
    uint64_t caught = 0;
    pm_proc_status_field(status, "SigCgt", 0, 16, &caught);
    process->catches_quit = (caught >> (SIGQUIT - 1) & 1) != 0;
    g_strlcpy(process->name, g_strchomp(name), sizeof process->name);
    return true;
}

static bool is_same_file(int directory, const char *name, const char *other) {
    struct stat first;
    struct stat second;
    return fstatat(directory, name, &first, 0) == 0 && stat(other, &second) == 0 &&
           pm_file_is_same(&first, &second);
}

static void release_root(pm_process *process) {
    if (process->root != AT_FDCWD) {
        close(process->root);
        close(process->mounts);
    }
    process->root = AT_FDCWD;
    process->mounts = -1;
}

// Leaves the cause of a failure in errno.
static bool hold_root(pm_process *process) {
    if (is_same_file(process->directory, "ns/mnt", "/proc/self/ns/mnt") &&
        is_same_file(process->directory, "root", "/")) {
        release_root(process);
        return true;
    }
    int mounts = openat(process->directory, "ns/mnt", O_RDONLY | O_CLOEXEC);
    if (mounts < 0) {
        return false;
    }
    int root = openat(process->directory, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        close(mounts);
        return false;
    }
    release_root(process);
    process->root = root;
    process->mounts = mounts;
    return true;
}

bool pm_process_refresh(pm_process *process) {
    if (!read_status(process)) {
        return false;
    }
    hold_root(process);
    return true;
}

// A zombie still has its folder, but no root.
bool pm_process_is_running(const pm_process *process) {
    struct stat status;
    return fstatat(process->directory, "root", &status, 0) == 0 || errno == EACCES;
}

// Linux also closes a process to its own user once it has had more rights than that user.
static bool fail_forbidden(const pm_process *process, GError **error) {
    if (geteuid() == 0) {
        return pm_fail(error,
                       "no permission to inspect process %d; give perfmap the capability "
                       "SYS_PTRACE, or run it as root of the host",
                       process->pid);
    }
    if (pm_process_has_our_identity(process)) {
        return pm_fail(error,
                       "no permission to inspect process %d: it is yours, but it has capabilities, "
                       "changed its user or is confined; run perfmap as root",
                       process->pid);
    }
    return pm_fail(error,
                   "no permission to inspect process %d, which runs as user %u and group %u; "
                   "run perfmap with both, or as root",
                   process->pid, process->uid, process->gid);
}

static bool inspect(pm_process *process, pid_t pid, GError **error) {
    if (process->directory < 0 || !read_status(process)) {
        return pm_fail(error, "there is no process %d", pid);
    }
    if (process->pid != pid) {
        return pm_fail(error, "%d is a thread; its process is %d", pid, process->pid);
    }
    if (hold_root(process)) {
        return true;
    }
    if (errno == EACCES || errno == EPERM) {
        return fail_forbidden(process, error);
    }
    return pm_fail_errno(error, "process %d", pid);
}

pm_process *pm_process_open(pid_t pid, GError **error) {
    g_autoptr(pm_process) process = g_rc_box_new0(pm_process);
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    process->root = AT_FDCWD;
    process->mounts = -1;
    process->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return inspect(process, pid, error) ? g_steal_pointer(&process) : NULL;
}

pm_process *pm_process_stand_in(pid_t pid, const pm_process *parent) {
    pm_process *process = g_rc_box_new0(pm_process);
    *process = (pm_process){.pid = pid,
                            .inner_pid = pid,
                            .uid = geteuid(),
                            .gid = getegid(),
                            .state = 'X',
                            .directory = -1,
                            .root = AT_FDCWD,
                            .mounts = -1};
    if (parent == NULL) {
        return process;
    }
    process->inner_pid = parent->inner_pid == parent->pid ? pid : 0;
    process->uid = parent->uid;
    process->gid = parent->gid;
    if (parent->root != AT_FDCWD) {
        process->root = fcntl(parent->root, F_DUPFD_CLOEXEC, 0);
        process->mounts = fcntl(parent->mounts, F_DUPFD_CLOEXEC, 0);
    }
    return process;
}

pm_process *pm_process_ref(pm_process *process) {
    return g_rc_box_acquire(process);
}

static void clear(void *data) {
    pm_process *process = data;
    release_root(process);
    if (process->directory >= 0) {
        close(process->directory);
    }
}

void pm_process_free(pm_process *process) {
    if (process != NULL) {
        g_rc_box_release_full(process, clear);
    }
}

bool pm_process_parse_pid(const char *text, pid_t *pid, GError **error) {
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &value, NULL)) {
        return pm_fail_usage(error, "'%s' is not a process id", text);
    }
    *pid = (pid_t)value;
    return true;
}

static GArray *list_ids(int parent, const char *name) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    DIR *directory = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory == NULL) {
        return ids;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(directory)) != NULL;) {
        pid_t id = 0;
        if (pm_process_parse_pid(entry->d_name, &id, NULL)) {
            g_array_append_val(ids, id);
        }
    }
    closedir(directory);
    return ids;
}

GArray *pm_process_list(void) {
    return list_ids(AT_FDCWD, "/proc");
}

GArray *pm_process_threads(const pm_process *process) {
    return list_ids(process->directory, "task");
}

// Linux keeps 15 characters of a name. From JDK 26 on, they are the first 7 and the last 6.
static bool is_shortened_from(const char *comm, const char *name) {
    enum { KEPT = 15, KEPT_AT_END = 6 };
    size_t length = strlen(name);
    g_autofree char *cut_at_end = g_strdup_printf("%.15s\n", name);
    g_autofree char *cut_in_middle =
        length > KEPT ? g_strdup_printf("%.7s..%s\n", name, name + length - KEPT_AT_END) : NULL;
    return strcmp(comm, cut_at_end) == 0 || g_strcmp0(comm, cut_in_middle) == 0;
}

pid_t pm_process_inner_tid(const pm_process *process, pid_t tid) {
    g_autofree char *name = g_strdup_printf("task/%d/status", tid);
    g_autofree char *status = pm_process_read(process, name, NULL);
    uint64_t inner = 0;
    if (status != NULL) {
        pm_proc_status_field(status, "NSpid", -1, 10, &inner);
    }
    return (pid_t)inner;
}

bool pm_process_has_thread(const pm_process *process, const char *name) {
    g_autoptr(GArray) threads = pm_process_threads(process);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *path = g_strdup_printf("task/%d/comm", g_array_index(threads, pid_t, i));
        g_autofree char *found = pm_process_read(process, path, NULL);
        if (found != NULL && is_shortened_from(found, name)) {
            return true;
        }
    }
    return false;
}

double pm_process_age(const pm_process *process) {
    pm_proc facts;
    return pm_proc_read((uint32_t)process->pid, &facts)
               ? (double)(g_get_real_time() * 1000 - facts.started) / 1e9
               : 0;
}

bool pm_process_has_our_identity(const pm_process *process) {
    return process->uid == geteuid() && process->gid == getegid();
}

// What pm_process_assume_identity has put aside. The C library's seteuid and setgroups would change
// every thread, so the system calls are made directly.
static _Thread_local struct {
    GArray *groups; // gid_t; null while the thread has its own identity
    uid_t uid;
    gid_t gid;
} own;

static GArray *own_groups(void) {
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
    g_array_set_size(groups, (guint)MAX(getgroups(0, NULL), 0));
    int count = getgroups((int)groups->len, (gid_t *)(void *)groups->data);
    return g_array_set_size(groups, (guint)MAX(count, 0));
}

static GArray *groups_of(const pm_process *process) {
    static const char label[] = "\nGroups:\t";
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
    g_autofree char *status = pm_process_read(process, "status", NULL);
    const char *line = status != NULL ? strstr(status, label) : NULL;
    for (char *at = line != NULL ? (char *)line + strlen(label) : ""; g_ascii_isdigit(*at);
         at += *at == ' ') {
        gid_t group = (gid_t)g_ascii_strtoull(at, &at, 10);
        g_array_append_val(groups, group);
    }
    return groups;
}

// A user namespace may forbid setgroups, or lack some of the groups. Having none is then as safe.
static bool take_groups(const pm_process *process) {
    g_autoptr(GArray) groups = groups_of(process);
    return syscall(SYS_setgroups, groups->len, groups->data) == 0 || own.groups->len == 0 ||
           syscall(SYS_setgroups, 0, NULL) == 0;
}

// The real and saved ids stay as they are, so the process's user gains no right to signal or trace
// the tool.
bool pm_process_assume_identity(const pm_process *process) {
    if (pm_process_has_our_identity(process)) {
        return true;
    }
    own.groups = own_groups();
    own.uid = geteuid();
    own.gid = getegid();
    if (take_groups(process) && syscall(SYS_setresgid, -1, process->gid, -1) == 0 &&
        syscall(SYS_setresuid, -1, process->uid, -1) == 0) {
        return true;
    }
    pm_process_restore_identity();
    return false;
}

void pm_process_restore_identity(void) {
    if (own.groups == NULL) {
        return;
    }
    int cause = errno;
    syscall(SYS_setresuid, -1, own.uid, -1);
    syscall(SYS_setresgid, -1, own.gid, -1);
    syscall(SYS_setgroups, own.groups->len, own.groups->data);
    g_clear_pointer(&own.groups, g_array_unref);
    errno = cause;
}

bool pm_process_check_identity(const pm_process *process, GError **error) {
    if (pm_process_assume_identity(process)) {
        pm_process_restore_identity();
        return true;
    }
    g_autofree char *remedy =
        geteuid() == 0 ? g_strdup("give perfmap the capabilities SETUID and SETGID")
        : is_same_file(process->directory, "ns/user", "/proc/self/ns/user")
            ? g_strdup("run perfmap with both, or as root")
            : g_strdup_printf("run it as root, or in that process's user namespace: "
                              "nsenter --user --target %d perfmap ...",
                              process->pid);
    return pm_fail(error,
                   "process %d runs as user %u and group %u, which perfmap cannot become; %s",
                   process->pid, process->uid, process->gid, remedy);
}

int pm_process_open_directory(const pm_process *process, const char *path, GError **error) {
    int fd = pm_file_locate(process->root, path, O_DIRECTORY);
    if (fd < 0) {
        pm_fail_errno(error, "%s of process %d", path, process->pid);
    }
    return fd;
}

int pm_process_open_own(const pm_process *process, const char *path, GError **error) {
    int fd = pm_file_open(process->root, path, PM_OPEN_NOFOLLOW, error);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_uid != process->uid)) {
        pm_fail(error, "%s: belongs to another user than process %d", path, process->pid);
        close(fd);
        return -1;
    }
    return fd;
}

void pm_process_remove_at(const pm_process *process, int directory, const char *name) {
    if (pm_process_assume_identity(process)) {
        unlinkat(directory, name, 0);
        pm_process_restore_identity();
    }
}

void pm_process_remove_temporary(const pm_process *process, const char *name) {
    int directory = pm_process_open_directory(process, "/tmp", NULL);
    if (directory >= 0) {
        pm_process_remove_at(process, directory, name);
        close(directory);
    }
}
