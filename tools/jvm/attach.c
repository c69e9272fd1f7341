// The JVM's side is attachListener_posix.cpp. It listens on /tmp/.java_pidPID, and starts to do so
// when SIGQUIT finds the file .attach_pidPID. Without that file the signal prints a thread dump,
// and without a handler it kills the process.
#include "jvm/attach.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    LAUNCH_SECONDS = 2, // for a process as young as this to load a JVM
    START_SECONDS = 10, // for a JVM to start
    LISTEN_SECONDS = 5, // for its listener to start
    ANSWER_SECONDS = 30,
    MAX_ANSWER = 64 << 10,
    FIRST_PAUSE = 500, // microseconds
    LONGEST_PAUSE = 50000,
};

// Waiting for a condition in ever longer pauses.
typedef struct {
    int64_t deadline;
    gulong pause;
} pauses;

static pauses pauses_for(int seconds) {
    return (pauses){g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND, FIRST_PAUSE};
}

static bool keep_waiting(pauses *waiting) {
    g_usleep(waiting->pause);
    waiting->pause = MIN(waiting->pause * 3 / 2, LONGEST_PAUSE);
    return g_get_monotonic_time() < waiting->deadline;
}

// A frozen process has the state of a sleeping one. These are the freezers of cgroup v2 and v1.
static bool is_frozen(const pm_process *process) {
    g_autofree char *place = pm_process_read(process, "wchan", NULL);
    return g_strcmp0(place, "do_freezer_trap") == 0 || g_strcmp0(place, "__refrigerator") == 0;
}

static bool check_running(pm_process *process, GError **error) {
    if (!pm_process_refresh(process)) {
        return pm_fail(error, "process %d has ended", process->pid);
    }
    if (process->state == 'T') {
        return pm_fail(error, "process %d is stopped; resume it with 'kill -CONT %d'", process->pid,
                       process->pid);
    }
    if (process->state == 't') {
        return pm_fail(error, "process %d is stopped in a debugger; let it continue first",
                       process->pid);
    }
    if (is_frozen(process)) {
        return pm_fail(error, "process %d is frozen; resume its container or cgroup first",
                       process->pid);
    }
    return true;
}

pm_jvm *pm_attach_await(pm_process *process, GError **error) {
    pauses waiting = pauses_for(START_SECONDS);
    do {
        if (!check_running(process, error)) {
            return NULL;
        }
        bool launching = pm_process_age(process) < LAUNCH_SECONDS;
        g_autoptr(pm_jvm) jvm = pm_jvm_inspect(process, launching ? NULL : error);
        if (jvm == NULL && !launching) {
            return NULL;
        }
        if (jvm != NULL && jvm->started) {
            return check_running(process, error) ? g_steal_pointer(&jvm) : NULL;
        }
    } while (keep_waiting(&waiting));
    pm_fail(error,
            "JVM %d is still starting after %d s; try again later, or start it with "
            "-agentpath:libperfmap.so",
            process->pid, START_SECONDS);
    return NULL;
}

// The JVM accepts only its own user and group, and cannot recognise the host's root from inside a
// user namespace.
static bool connect_as_owner(const pm_process *process, int connection, int place) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
    struct timeval timeout = {.tv_sec = LISTEN_SECONDS};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (!pm_process_assume_identity(process)) {
        return false;
    }
    int result = connect(connection, (struct sockaddr *)&address, sizeof address);
    pm_process_restore_identity();
    struct ucred peer;
    socklen_t size = sizeof peer;
    return result == 0 && getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.pid == process->pid;
}

// The folders in which a JVM may have its socket. One that is given -XX:AltTempDir still uses /tmp
// if it is older than that option, or cannot use the folder.
typedef struct {
    int fds[2];
    size_t count;
} folders;

static void folders_clear(folders *places) {
    while (places->count > 0) {
        close(places->fds[--places->count]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(folders, folders_clear)

static bool open_folders(folders *places, const pm_process *process, const pm_jvm *jvm,
                         GError **error) {
    const char *path = pm_jvm_value(jvm, "AltTempDir");
    int other =
        path != NULL && path[0] == '/' ? pm_process_open_directory(process, path, NULL) : -1;
    if (other >= 0) {
        places->fds[places->count++] = other;
    }
    int tmp = pm_process_open_directory(process, "/tmp", other < 0 ? error : NULL);
    if (tmp >= 0) {
        places->fds[places->count++] = tmp;
    }
    return places->count > 0;
}

// An O_PATH descriptor for the socket, unless something else stands in its place.
static int locate_socket(const pm_process *process, const folders *places) {
    g_autofree char *name = g_strdup_printf(".java_pid%d", process->inner_pid);
    for (size_t i = 0; i < places->count; i++) {
        int place = openat(places->fds[i], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (place < 0) {
            continue;
        }
        struct stat status;
        if (fstat(place, &status) == 0 && S_ISSOCK(status.st_mode) &&
            status.st_uid == process->uid) {
            return place;
        }
        close(place);
    }
    return -1;
}

static int try_connect(const pm_process *process, const folders *places) {
    int place = locate_socket(process, places);
    if (place < 0) {
        return -1;
    }
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection >= 0 && !connect_as_owner(process, connection, place)) {
        close(connection);
        connection = -1;
    }
    close(place);
    return connection;
}

static bool fail_unreachable(const pm_process *process, const char *cause, GError **error) {
    return pm_fail(error,
                   "cannot attach to JVM %d: %s; restart it with -agentpath:libperfmap.so, or "
                   "through 'perfmap record -- java ...'",
                   process->pid, cause);
}

static bool check_signal_is_safe(const pm_process *process, const pm_jvm *jvm, GError **error) {
    if (jvm->quit_handler == PM_QUIT_REDUCED) {
        return fail_unreachable(
            process, "its socket in /tmp is gone, and it takes no signal to make another (-Xrs)",
            error);
    }
    if (jvm->quit_handler == PM_QUIT_UNKNOWN || !process->catches_quit) {
        return fail_unreachable(
            process, "it has no socket in /tmp, and the signal that asks for one might end it",
            error);
    }
    return true;
}

// What must hold before a JVM is disturbed in any way.
static bool prepare(folders *places, const pm_process *process, const pm_jvm *jvm, GError **error) {
    if (jvm->attach_disabled) {
        return fail_unreachable(process, "it runs with -XX:+DisableAttachMechanism", error);
    }
    return pm_process_check_identity(process, error) && open_folders(places, process, jvm, error);
}

bool pm_attach_check(const pm_process *process, const pm_jvm *jvm, GError **error) {
    g_auto(folders) places = {0};
    if (!prepare(&places, process, jvm, error)) {
        return false;
    }
    int place = locate_socket(process, &places);
    if (place < 0) {
        return check_signal_is_safe(process, jvm, error);
    }
    close(place);
    return true;
}

// Leaves the cause of a failure in errno.
static bool make_trigger(const pm_process *process, int folder, const char *name) {
    if (!pm_process_assume_identity(process)) {
        return false;
    }
    unlinkat(folder, name, 0);
    int fd = openat(folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    pm_process_restore_identity();
    return fd >= 0 && close(fd) == 0;
}

static bool has_listener(const pm_process *process) {
    return pm_process_has_thread(process, "Attach Listener");
}

static int await_listener(pm_process *process, const folders *places, GError **error) {
    pauses waiting = pauses_for(LISTEN_SECONDS);
    while (keep_waiting(&waiting)) {
        int connection = try_connect(process, places);
        if (connection >= 0 || !check_running(process, error)) {
            return connection;
        }
    }
    fail_unreachable(process,
                     has_listener(process)
                         ? "its socket in /tmp is gone, and it makes no other"
                         : "it does not answer: it is frozen or hung, or has attaching turned off",
                     error);
    return -1;
}

// A trigger that was made in the JVM's lifetime stands for a signal that it has yet to act on.
static bool has_pending_signal(const pm_process *process, const folders *places,
                               const char *trigger) {
    for (size_t i = 0; i < places->count; i++) {
        struct stat status;
        if (fstatat(places->fds[i], trigger, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode) || status.st_uid != process->uid) {
            continue;
        }
        double made = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
        if ((double)g_get_real_time() / G_USEC_PER_SEC - made < pm_process_age(process)) {
            return !has_listener(process);
        }
    }
    return false;
}

static bool send_signal(pm_process *process, const folders *places, const char *trigger,
                        GError **error) {
    bool triggered = false;
    for (size_t i = 0; i < places->count; i++) {
        triggered |= make_trigger(process, places->fds[i], trigger);
    }
    if (!triggered) {
        return pm_fail_errno(error, "cannot attach to JVM %d, which needs a writable /tmp: %s",
                             process->pid, trigger);
    }
    return check_running(process, error) &&
           (kill(process->pid, SIGQUIT) == 0 || pm_fail_errno(error, "JVM %d", process->pid));
}

static int start_listener(pm_process *process, const folders *places, GError **error) {
    g_autofree char *trigger = g_strdup_printf(".attach_pid%d", process->inner_pid);
    bool signalled = has_pending_signal(process, places, trigger) ||
                     send_signal(process, places, trigger, error);
    int connection = signalled ? await_listener(process, places, error) : -1;
    // A stalled JVM acts on the signal later, and must still find the trigger then.
    if (signalled && connection < 0 && pm_process_refresh(process) && !has_listener(process)) {
        return -1;
    }
    for (size_t i = 0; i < places->count; i++) {
        pm_process_remove_at(process, places->fds[i], trigger);
    }
    return connection;
}

// A second signal would find the listener running, and print a thread dump. So tools take turns, by
// a lock that leaves no file behind. Anyone can hold it, so it is given up after a while.
static int take_turn(const pm_process *process) {
    int lock = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    pauses waiting = pauses_for(2 * LISTEN_SECONDS);
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && keep_waiting(&waiting)) {
    }
    return lock;
}

static int open_connection(pm_process *process, const pm_jvm *jvm, GError **error) {
    g_auto(folders) places = {0};
    if (!prepare(&places, process, jvm, error)) {
        return -1;
    }
    int connection = try_connect(process, &places);
    if (connection >= 0) {
        return connection;
    }
    int turn = take_turn(process);
    connection = try_connect(process, &places);
    if (connection < 0 && check_signal_is_safe(process, jvm, error)) {
        connection = start_listener(process, &places, error);
    }
    if (turn >= 0) {
        close(turn);
    }
    return connection;
}

// The version, the command and exactly three arguments, each ended by a NUL.
static bool encode_request(GString *request, const char *command, const char *const *arguments,
                           GError **error) {
    g_string_append_printf(request, "1%c%s%c", 0, command, 0);
    for (int i = 0; i < PM_ATTACH_ARGUMENTS; i++) {
        const char *argument = arguments[i] != NULL ? arguments[i] : "";
        if (strlen(argument) > PM_ATTACH_MAX_ARGUMENT) {
            return pm_fail_usage(error, "a JVM accepts at most %d bytes of options or path",
                                 PM_ATTACH_MAX_ARGUMENT);
        }
        g_string_append_len(request, argument, (gssize)strlen(argument) + 1);
    }
    return true;
}

static bool read_answer(const pm_process *process, int connection, GString *answer,
                        GError **error) {
    int64_t deadline = pauses_for(ANSWER_SECONDS).deadline;
    while (answer->len < MAX_ANSWER) {
        struct pollfd readable = {.fd = connection, .events = POLLIN};
        int64_t left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        if (left <= 0) {
            return pm_fail(error,
                           "JVM %d did not answer within %d s; it may still carry out the request",
                           process->pid, ANSWER_SECONDS);
        }
        if (poll(&readable, 1, (int)left) > 0) {
            char block[4096];
            ssize_t count = read(connection, block, sizeof block);
            if (count <= 0) {
                break;
            }
            g_string_append_len(answer, block, count);
        }
    }
    return strchr(answer->str, '\n') != NULL ||
           pm_fail(error, "JVM %d hung up: it is exiting, or accepts only user %u with group %u",
                   process->pid, process->uid, process->gid);
}

char *pm_attach_run(pm_process *process, const pm_jvm *jvm, const char *command,
                    const char *const arguments[PM_ATTACH_ARGUMENTS], int *status, GError **error) {
    g_autoptr(GString) request = g_string_new(NULL);
    if (!encode_request(request, command, arguments, error)) {
        return NULL;
    }
    int connection = open_connection(process, jvm, error);
    if (connection < 0) {
        return NULL;
    }
    g_autoptr(GString) answer = g_string_new(NULL);
    send(connection, request->str, request->len, MSG_NOSIGNAL); // a failure shows as no answer
    bool answered = read_answer(process, connection, answer, error);
    close(connection);
    if (!answered) {
        return NULL;
    }
    *status = (int)g_ascii_strtoll(answer->str, NULL, 10);
    return g_strchomp(g_strdup(strchr(answer->str, '\n') + 1));
}
