#include "live/perf.h"

#include "base/error.h"
#include "host/process.h"
#include "import/perfdata/compose.h"
#include "live/perf_control.h"
#include "live/spool.h"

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

enum {
    CONTROL_FD = 3,
    // Of the 8,170 that perf can list in a pipe (see spool.h). Threads may start meanwhile.
    MAX_PIPE_IDS = 6000,
    PIPE_SIZE = 1 << 20, // the most that an ordinary user may ask for
    START_SECONDS = 120, // perf opens an event for each thread on each CPU
    MAX_MESSAGE = 1000,
};

struct pm_perf {
    GPid pid; // 0 once it has been waited for
    int output, control, messages;
    int output_end; // the pipe's other end, until perf or the spool has it
    int file;       // for the spool, or -1
    pm_spool *spool;
    // An answer vouches for the ping before it.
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
                            const GPtrArray *processes, bool spooled) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    // The thread that perf starts for BPF events delays its exit by up to a second. A large heap
    // can have so many mappings that perf's half second for reading them is too short.
    g_strv_builder_add_many(arguments, program, "record", "--clockid=monotonic", "--no-bpf-event",
                            "--proc-map-timeout=10000", "--no-buildid", "--no-buildid-cache",
                            spooled ? "--output=/proc/self/fd/1" : "--output=-", NULL);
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
    for (guint i = 0; i < processes->len; i++) {
        const pm_process *process = processes->pdata[i];
        g_string_append_printf(list, "%c%d", i == 0 ? '=' : ',', process->pid);
    }
    g_strv_builder_add(arguments, list->str);
    return g_strv_builder_end(arguments);
}

// perf stays in the tool's process group, to be suspended with it, but leaves Ctrl-C to the tool.
static void prepare_child(G_GNUC_UNUSED void *unused) {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGTSTP);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void close_descriptor(int *fd) {
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
}

static bool open_channels(pm_perf *perf, bool spooled, int *control_end, GError **error) {
    int output[2];
    int control[2];
    if (!g_unix_open_pipe(output, FD_CLOEXEC, error)) {
        return false;
    }
    perf->output = output[0];
    perf->output_end = output[1];
    fcntl(perf->output, F_SETPIPE_SZ, PIPE_SIZE);
    g_unix_set_fd_nonblocking(perf->output, TRUE, NULL);
    perf->messages = memfd_create("perf-messages", MFD_CLOEXEC);
    perf->file = spooled ? memfd_create("perf.data", MFD_CLOEXEC) : -1;
    if (perf->messages < 0 || (spooled && perf->file < 0) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) != 0) {
        return pm_fail_errno(error, "cannot run perf");
    }
    perf->control = control[0];
    *control_end = control[1];
    return true;
}

static bool spawn(pm_perf *perf, GStrv arguments, bool spooled, GError **error) {
    int control_end = -1;
    if (!open_channels(perf, spooled, &control_end, error)) {
        return false;
    }
    // The user's ~/.perfconfig must not change what is recorded.
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PERF_CONFIG", "/dev/null", TRUE);
    bool spawned = g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)arguments, (const char *const *)environment,
        G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, -1, spooled ? perf->file : perf->output_end,
        perf->messages, &control_end, (const int[]){CONTROL_FD}, 1, &perf->pid, NULL, NULL, NULL,
        error);
    close(control_end);
    if (!spooled) {
        close_descriptor(&perf->output_end);
    }
    return spawned;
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
    if (strstr(text, "perf_event_paranoid") != NULL && geteuid() != 0) {
        return pm_fail(error, "the kernel refuses this user's perf events; run perfmap as root, or "
                              "run 'sudo sysctl kernel.perf_event_paranoid=1'");
    }
    g_autoptr(GRegex) clutter = g_regex_new("(\\s|\\\\___)+(Usage: .*)?", G_REGEX_DOTALL, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *line = g_regex_replace_literal(clutter, valid, -1, 0, " ", 0, NULL);
    return pm_fail(error, "%s: %s", what, g_strstrip(line));
}

static void read_head(const pm_perf *perf, GByteArray *head) {
    uint8_t block[16 << 10];
    for (ssize_t count = 0; (count = read(perf->output, block, sizeof block)) > 0;) {
        g_byte_array_append(head, block, (guint)count);
    }
}

// perf reads its first command after it has turned the events on.
static bool await_sampling(pm_perf *perf, GByteArray *head, GError **error) {
    pm_control_send(perf->control, PM_CONTROL_PING);
    struct pollfd waited[] = {{perf->output, POLLIN, 0}, {perf->control, POLLIN, 0}};
    while (waited[1].revents == 0) {
        if (poll(waited, G_N_ELEMENTS(waited), START_SECONDS * 1000) == 0) {
            return fail_with_messages(perf, "perf did not start in time", error);
        }
        read_head(perf, head);
    }
    return pm_control_take_answer(perf->control, false) ||
           fail_with_messages(perf, "perf could not start", error);
}

static bool start_spool(pm_perf *perf, char *const *events, GByteArray *head, GError **error) {
    uint64_t start = 0;
    if (!pm_compose_pipe_head(perf->file, events, head, &start, error)) {
        return false;
    }
    perf->spool =
        pm_spool_new(perf->pid, perf->control, perf->file, start, g_steal_fd(&perf->output_end));
    return true;
}

static bool needs_spool(const GPtrArray *processes) {
    uint64_t count = 0;
    for (guint i = 0; i < processes->len; i++) {
        g_autoptr(GArray) threads = pm_process_threads(processes->pdata[i]);
        count += threads->len;
    }
    return count * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) > MAX_PIPE_IDS;
}

static pm_perf *try_start(const char *program, const pm_perf_settings *settings,
                          const GPtrArray *processes, GByteArray *head, GError **error) {
    bool spooled = needs_spool(processes);
    g_auto(GStrv) arguments = make_arguments(program, settings, processes, spooled);
    g_autoptr(pm_perf) perf = g_new(pm_perf, 1);
    *perf = (pm_perf){.output = -1, .control = -1, .messages = -1, .output_end = -1, .file = -1};
    g_byte_array_set_size(head, 0);
    bool started = spawn(perf, arguments, spooled, error) && await_sampling(perf, head, error) &&
                   (!spooled || start_spool(perf, settings->events, head, error));
    return started ? g_steal_pointer(&perf) : NULL;
}

pm_perf *pm_perf_start(const pm_perf_settings *settings, const GPtrArray *processes,
                       GByteArray *head, GError **error) {
    g_autofree char *program = pm_perf_find(error);
    if (program == NULL) {
        return NULL;
    }
    // A second try serves a perf built without zstd, and one that tripped over an ending thread.
    pm_perf_settings plain = *settings;
    plain.compress = false;
    pm_perf *perf = try_start(program, settings, processes, head, NULL);
    return perf != NULL ? perf : try_start(program, &plain, processes, head, error);
}

void pm_perf_free(pm_perf *perf) {
    if (perf == NULL) {
        return;
    }
    close_descriptor(&perf->output);
    if (perf->pid != 0) {
        kill(perf->pid, SIGKILL);
        pm_perf_wait(perf, NULL);
    }
    close_descriptor(&perf->output_end);
    close_descriptor(&perf->control);
    close_descriptor(&perf->messages);
    close_descriptor(&perf->file);
    g_free(perf);
}

int pm_perf_output(const pm_perf *perf) {
    return perf->output;
}

uint64_t pm_perf_flush(pm_perf *perf) {
    if (perf->spool != NULL) {
        return pm_spool_flushed(perf->spool);
    }
    if (perf->pinged && pm_control_take_answer(perf->control, false)) {
        perf->flushed_time = perf->answered_time;
        perf->answered_time = perf->ping_time;
        perf->pinged = false;
    }
    if (!perf->pinged) {
        perf->ping_time = pm_system_now();
        perf->pinged = true;
        pm_control_send(perf->control, PM_CONTROL_PING);
    }
    return perf->flushed_time;
}

void pm_perf_stop(pm_perf *perf) {
    pm_control_send(perf->control, PM_CONTROL_STOP);
}

void pm_perf_kill(const pm_perf *perf) {
    if (perf->pid != 0) {
        kill(perf->pid, SIGKILL);
    }
}

bool pm_perf_wait(pm_perf *perf, GError **error) {
    g_clear_pointer(&perf->spool, pm_spool_free);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(perf->pid, &status, 0));
    perf->pid = 0;
    if (WIFSIGNALED(status)) {
        return pm_fail(error, "perf was ended by signal %d", WTERMSIG(status));
    }
    return WEXITSTATUS(status) == 0 || fail_with_messages(perf, "perf failed", error);
}
