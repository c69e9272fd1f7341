#include "jvm/perf.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTROL_FD 3
enum {
    PIPE_SIZE = 1 << 20, // the most that an ordinary user may ask for
    START_SECONDS = 120, // perf opens an event for each thread on each CPU
    MAX_MESSAGE = 1000,
};

struct pm_perf {
    GPid pid; // 0 once it has been waited for
    int output, control, messages;
    // perf answers a ping and then empties its rings, so an answer vouches for the ping before it.
    bool pinged;
    uint64_t ping_time, answered_time, flushed_time;
};

G_GNUC_PRINTF(2, 3) static void add_formatted(GStrvBuilder *arguments, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *argument = g_strdup_vprintf(format, values);
    va_end(values);
    g_strv_builder_add(arguments, argument);
}

static void add_events(GStrvBuilder *arguments, const pm_perf_settings *settings) {
    if (settings->off_cpu) {
        g_strv_builder_add_many(arguments, "--event=context-switches", "--switch-events", NULL);
    } else if (settings->events == NULL) {
        // Unlike cycles it exists everywhere, and has a fixed period from a thread's first sample.
        g_strv_builder_add(arguments, "--event=cpu-clock");
    }
    for (char **event = settings->events; event != NULL && *event != NULL; event++) {
        add_formatted(arguments, "--event=%s", *event);
    }
    if (settings->frequency != 0) {
        add_formatted(arguments, "--freq=%u", settings->frequency);
    } else {
        add_formatted(arguments, "--count=%u", settings->period);
    }
}

static GStrv make_arguments(const char *program, const pm_perf_settings *settings,
                            const GArray *pids) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    // The thread that perf starts for BPF events delays its exit by up to a second. A large heap
    // can have so many mappings that perf's half second for reading them is too short.
    g_strv_builder_add_many(arguments, program, "record", "--output=-", "--clockid=monotonic",
                            "--no-bpf-event", "--proc-map-timeout=10000", NULL);
    add_formatted(arguments, "--control=fd:%d,%d", CONTROL_FD, CONTROL_FD);
    add_formatted(arguments, "--mmap-pages=%" PRIu64 "K", pm_perf_ring_size(settings) >> 10);
    add_events(arguments, settings);
    if (settings->stack_size != 0) {
        add_formatted(arguments, "--call-graph=dwarf,%u", settings->stack_size);
    } else {
        g_strv_builder_add(arguments, "--call-graph=fp");
    }
    if (settings->compress) {
        g_strv_builder_add(arguments, "--compression-level=1");
    }
    g_autoptr(GString) list = g_string_new("--pid");
    for (guint i = 0; i < pids->len; i++) {
        g_string_append_printf(list, "%c%d", i == 0 ? '=' : ',', g_array_index(pids, pid_t, i));
    }
    g_strv_builder_add(arguments, list->str);
    return g_strv_builder_end(arguments);
}

// In its own process group, perf does not see the terminal's Ctrl-C or Ctrl-Z.
static void prepare_child(G_GNUC_UNUSED void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(pm_perf *perf, GStrv arguments, GError **error) {
    int output[2];
    int control[2];
    perf->messages = memfd_create("perf-messages", MFD_CLOEXEC);
    if (perf->messages < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) != 0) {
        return pm_fail_errno(error, "cannot run perf");
    }
    perf->control = control[0];
    if (!g_unix_open_pipe(output, FD_CLOEXEC, error)) {
        close(control[1]);
        return false;
    }
    perf->output = output[0];
    fcntl(perf->output, F_SETPIPE_SZ, PIPE_SIZE);
    g_unix_set_fd_nonblocking(perf->output, TRUE, NULL);
    // The user's ~/.perfconfig must not change what is recorded.
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PERF_CONFIG", "/dev/null", TRUE);
    bool spawned = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)arguments, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, -1, output[1], perf->messages, &control[1],
        (const int[]){CONTROL_FD}, 1, &perf->pid, NULL, NULL, NULL, error);
    close(output[1]);
    close(control[1]);
    return spawned;
}

static void send_command(const pm_perf *perf, const char *line) {
    send(perf->control, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool take_answer(const pm_perf *perf) {
    char answer[16];
    return recv(perf->control, answer, sizeof answer, MSG_DONTWAIT) > 0;
}

// What perf said, on one line and without its usage text.
static bool fail_with_messages(const pm_perf *perf, const char *what, GError **error) {
    char text[MAX_MESSAGE + 1] = "";
    if (pread(perf->messages, text, MAX_MESSAGE, 0) <= 0) {
        return pm_fail(error, "%s", what);
    }
    if (strstr(text, "unknown option") != NULL || strstr(text, "ctlfd") != NULL) {
        return pm_fail(error, "this perf is too old; install perf 5.12 or later");
    }
    g_autoptr(GRegex) clutter = g_regex_new("(\\s|\\\\___)+(Usage: .*)?", G_REGEX_DOTALL, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *line = g_regex_replace_literal(clutter, valid, -1, 0, " ", 0, NULL);
    return pm_fail(error, "%s: %s", what, g_strstrip(line));
}

// False at the pipe's end.
static bool read_head(const pm_perf *perf, GByteArray *head) {
    uint8_t block[16 << 10];
    ssize_t count = read(perf->output, block, sizeof block);
    g_byte_array_append(head, block, (guint)MAX(count, 0));
    return count > 0 || (count < 0 && errno == EAGAIN);
}

// perf reads its first command after it has turned the events on.
static bool await_sampling(pm_perf *perf, GByteArray *head, GError **error) {
    send_command(perf, "ping\n");
    for (;;) {
        struct pollfd waited[] = {{perf->output, POLLIN, 0}, {perf->control, POLLIN, 0}};
        if (poll(waited, G_N_ELEMENTS(waited), START_SECONDS * 1000) == 0) {
            return fail_with_messages(perf, "perf did not start in time", error);
        }
        bool open = read_head(perf, head);
        if (take_answer(perf)) {
            return true;
        }
        if (!open) {
            pm_perf_wait(perf, NULL);
            return fail_with_messages(perf, "perf could not start", error);
        }
    }
}

static pm_perf *try_start(const char *program, const pm_perf_settings *settings, const GArray *pids,
                          GByteArray *head, GError **error) {
    g_auto(GStrv) arguments = make_arguments(program, settings, pids);
    g_autoptr(pm_perf) perf = g_new(pm_perf, 1);
    *perf = (pm_perf){.output = -1, .control = -1, .messages = -1};
    g_byte_array_set_size(head, 0);
    return spawn(perf, arguments, error) && await_sampling(perf, head, error)
               ? g_steal_pointer(&perf)
               : NULL;
}

pm_perf *pm_perf_start(const pm_perf_settings *settings, const GArray *pids, GByteArray *head,
                       GError **error) {
    g_autofree char *program = pm_perf_find(error);
    if (program == NULL) {
        return NULL;
    }
    // A second try serves a perf built without zstd, and one that tripped over an ending thread.
    pm_perf_settings plain = *settings;
    plain.compress = false;
    pm_perf *perf = try_start(program, settings, pids, head, NULL);
    return perf != NULL ? perf : try_start(program, &plain, pids, head, error);
}

void pm_perf_free(pm_perf *perf) {
    if (perf == NULL) {
        return;
    }
    if (perf->pid != 0) {
        kill(perf->pid, SIGKILL);
        pm_perf_wait(perf, NULL);
    }
    const int descriptors[] = {perf->output, perf->control, perf->messages};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    g_free(perf);
}

int pm_perf_output(const pm_perf *perf) {
    return perf->output;
}

uint64_t pm_perf_flush(pm_perf *perf) {
    if (perf->pinged && take_answer(perf)) {
        perf->flushed_time = perf->answered_time;
        perf->answered_time = perf->ping_time;
        perf->pinged = false;
    }
    if (!perf->pinged) {
        perf->ping_time = pm_perf_now();
        perf->pinged = true;
        send_command(perf, "ping\n");
    }
    return perf->flushed_time;
}

void pm_perf_stop(pm_perf *perf) {
    send_command(perf, "stop\n");
}

bool pm_perf_wait(pm_perf *perf, GError **error) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(perf->pid, &status, 0));
    perf->pid = 0;
    if (WIFSIGNALED(status)) {
        return pm_fail(error, "perf was ended by signal %d", WTERMSIG(status));
    }
    return WEXITSTATUS(status) == 0 || fail_with_messages(perf, "perf failed", error);
}
