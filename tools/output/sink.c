#include "output/sink.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SYMLINKS 40
#define PIPE_SIZE (1 << 20)

struct pm_sink {
    char *name;      // for messages
    char *target;    // the file to replace; null when writing in place
    char *temporary; // the new file's name, while it has one
    int fd;
    int failure; // errno
};

// What a path leads to.
typedef struct {
    int descriptor; // one of ours, or -1
    char *path;     // without a symlink at its end
    bool exists;
    struct stat status;
} place;

static void clear_place(place *self) {
    g_free(self->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(place, clear_place)

// /dev/stdout may lead to a file that the shell opened for appending, so use the descriptor itself.
static int named_descriptor(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        guint64 number = 0;
        if (g_str_has_prefix(path, folders[i]) &&
            g_ascii_string_to_unsigned(path + strlen(folders[i]), 10, 0, G_MAXINT, &number, NULL)) {
            return (int)number;
        }
    }
    return -1;
}

// The rule of fs.protected_symlinks and fs.protected_regular, whether or not they are set: in a
// folder such as /tmp, another user could aim our output at any file, or have it handed to them.
static bool is_planted(const place *self) {
    g_autofree char *folder = g_path_get_dirname(self->path);
    struct stat status;
    return stat(folder, &status) == 0 && (status.st_mode & S_ISVTX) && (status.st_mode & S_IWOTH) &&
           self->status.st_uid != geteuid() && self->status.st_uid != status.st_uid;
}

static bool follow_link(place *self, GError **error) {
    g_autofree char *link = g_file_read_link(self->path, error);
    if (!link) {
        return false;
    }
    g_autofree char *folder = g_path_get_dirname(self->path);
    g_free(self->path);
    self->path = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
    return true;
}

static bool locate(place *self, const char *path, GError **error) {
    if (!path || strcmp(path, "-") == 0) {
        self->descriptor = STDOUT_FILENO;
        return true;
    }
    self->path = g_strdup(path);
    for (int links = 0; links < MAX_SYMLINKS; links++) {
        self->descriptor = named_descriptor(self->path);
        if (self->descriptor >= 0) {
            return true;
        }
        self->exists = lstat(self->path, &self->status) == 0;
        if (!self->exists) {
            return (errno == ENOENT && *path) || pm_fail_errno(error, "cannot write '%s'", path);
        }
        if (is_planted(self)) {
            return pm_fail(error, "cannot write %s: it belongs to another user, in a shared folder",
                           path);
        }
        if (!S_ISLNK(self->status.st_mode)) {
            return true;
        }
        if (!follow_link(self, error)) {
            return false;
        }
    }
    errno = ELOOP;
    return pm_fail_errno(error, "cannot write %s", path);
}

static bool is_replaced(const place *self) {
    return self->descriptor < 0 && (!self->exists || S_ISREG(self->status.st_mode));
}

static bool may_write(const place *self, const char *name, GError **error) {
    if (self->descriptor >= 0) {
        int flags = fcntl(self->descriptor, F_GETFL);
        return (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) ||
               pm_fail(error, "cannot write %s: it is not open for writing", name);
    }
    if (self->exists && S_ISDIR(self->status.st_mode)) {
        return pm_fail(error, "cannot write %s: it is a directory", name);
    }
    return !self->exists || faccessat(AT_FDCWD, self->path, W_OK, AT_EACCESS) == 0 ||
           pm_fail_errno(error, "cannot write %s", name);
}

static char *temporary_name(const char *target) {
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *unique = g_uuid_string_random();
    return g_strdup_printf("%s/.perfmap-%s", folder, unique);
}

// A file without a name leaves nothing behind if we are killed. Not every file system has them.
static int create_beside(pm_sink *sink, const place *old) {
    sink->target = g_strdup(old->path);
    g_autofree char *folder = g_path_get_dirname(old->path);
    mode_t mode = old->exists ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0) {
        sink->temporary = temporary_name(old->path);
        fd = open(sink->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    }
    if (fd >= 0 && old->exists) {
        // Only root may give a file away. For others it becomes their own, and their group's.
        bool same_owner = fchown(fd, old->status.st_uid, old->status.st_gid) == 0;
        fchmod(fd, old->status.st_mode & (same_owner ? ACCESSPERMS : DEFFILEMODE));
    }
    return fd;
}

static const char *name_of(const char *path) {
    return path && strcmp(path, "-") != 0 ? path : "standard output";
}

pm_sink *pm_sink_open(const char *path, GError **error) {
    g_auto(place) where = {0};
    if (!locate(&where, path, error) || !may_write(&where, name_of(path), error)) {
        return NULL;
    }
    g_autoptr(pm_sink) sink = g_new0(pm_sink, 1);
    sink->name = g_strdup(name_of(path));
    if (where.descriptor >= 0) {
        sink->fd = fcntl(where.descriptor, F_DUPFD_CLOEXEC, 0);
    } else if (is_replaced(&where)) {
        sink->fd = create_beside(sink, &where);
    } else {
        sink->fd = open(where.path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
    }
    if (sink->fd < 0) {
        pm_fail_errno(error, "cannot write %s", sink->name);
        return NULL;
    }
    fcntl(sink->fd, F_SETPIPE_SZ, PIPE_SIZE); // fewer wake-ups; harmless if this is no pipe
    return g_steal_pointer(&sink);
}

bool pm_sink_check(const char *path, GError **error) {
    g_auto(place) where = {0};
    if (!locate(&where, path, error)) {
        return false;
    }
    if (!is_replaced(&where)) {
        return may_write(&where, name_of(path), error);
    }
    g_autoptr(pm_sink) trial = pm_sink_open(path, error);
    return trial != NULL;
}

void pm_sink_free(pm_sink *sink) {
    if (!sink) {
        return;
    }
    if (sink->fd >= 0) {
        close(sink->fd);
    }
    if (sink->temporary) {
        unlink(sink->temporary);
    }
    g_free(sink->temporary);
    g_free(sink->target);
    g_free(sink->name);
    g_free(sink);
}

bool pm_sink_is_terminal(const pm_sink *sink) {
    return isatty(sink->fd);
}

static void write_all(pm_sink *sink, const char *next, size_t size) {
    while (size > 0 && sink->failure == 0) {
        ssize_t written = write(sink->fd, next, size);
        if (written >= 0) {
            next += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            sink->failure = errno;
        }
    }
}

// A closed pipe or a file size limit raises a signal, which would end the command before it has
// cleaned up. Ignoring the signals instead would pass that on to the commands that we start.
bool pm_sink_write(pm_sink *sink, const void *data, size_t size) {
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    write_all(sink, data, size);
    if (sink->failure != 0) {
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return sink->failure == 0;
}

// Closes the file and puts it in its place. A failure leaves its cause in errno.
static bool finish(pm_sink *sink) {
    if (sink->target && !sink->temporary) {
        g_autofree char *nameless = g_strdup_printf("/proc/self/fd/%d", sink->fd);
        sink->temporary = temporary_name(sink->target);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, sink->temporary, AT_SYMLINK_FOLLOW) != 0) {
            return false;
        }
    }
    if (close(g_steal_fd(&sink->fd)) != 0 ||
        (sink->target && rename(sink->temporary, sink->target) != 0)) {
        return false;
    }
    g_clear_pointer(&sink->temporary, g_free);
    return true;
}

bool pm_sink_commit(pm_sink *sink, GError **error) {
    if (sink->failure == EPIPE || (sink->failure == 0 && finish(sink))) {
        return true;
    }
    errno = sink->failure != 0 ? sink->failure : errno;
    return pm_fail_errno(error, "cannot write %s", sink->name);
}
