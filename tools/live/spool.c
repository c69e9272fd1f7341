#include "live/spool.h"

#include "import/perfdata/compose.h"
#include "live/perf.h"
#include "live/perf_control.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PING_MILLISECONDS = 250,
    STALL_MILLISECONDS = 500,
    // Freeing part of a page would wipe it while the pipe still refers to it.
    FREED_UNIT = 2 << 20,
};

struct pm_spool {
    GPid perf;
    int control, file, output;
    off_t offset, first_freed;
    _Atomic uint64_t flushed;
    GThread *thread;
};

// Nothing holds perf back from filling memory, so it is stopped while the pipe's reader is.
static bool await_room(const pm_spool *spool) {
    struct pollfd writable = {spool->output, POLLOUT, 0};
    if (poll(&writable, 1, STALL_MILLISECONDS) == 0) {
        kill(spool->perf, SIGSTOP);
        poll(&writable, 1, -1);
        kill(spool->perf, SIGCONT);
    }
    return (writable.revents & POLLERR) == 0;
}

static void pass_on(pm_spool *spool, off_t end) {
    while (spool->offset < end && await_room(spool)) {
        ssize_t count =
            sendfile(spool->output, spool->file, &spool->offset, (size_t)(end - spool->offset));
        if (count == 0 || (count < 0 && errno != EAGAIN)) {
            break;
        }
    }
    off_t size = spool->offset / FREED_UNIT * FREED_UNIT - spool->first_freed;
    if (size > 0) {
        fallocate(spool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, spool->first_freed,
                  size);
    }
}

static off_t size_of(int file) {
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : 0;
}

// At its end perf appends tables to the records. An answer proves that it had not begun to when the
// ping was sent, and that it has emptied its rings since the ping before.
static void *run(void *data) {
    pm_spool *spool = data;
    uint64_t pinged[2] = {0, 0};
    for (;;) {
        pm_control_take_answer(spool->control, false); // one to "stop" would prove nothing
        uint64_t now = pm_system_now();
        off_t size = size_of(spool->file);
        pm_control_send(spool->control, PM_CONTROL_PING);
        if (!pm_control_take_answer(spool->control, true)) {
            break;
        }
        pass_on(spool, size);
        spool->flushed = pinged[0];
        pinged[0] = pinged[1];
        pinged[1] = now;
        poll(&(struct pollfd){spool->control, 0, 0}, 1, PING_MILLISECONDS);
    }
    off_t end = (off_t)pm_compose_data_end(spool->file);
    pass_on(spool, end != 0 ? end : size_of(spool->file));
    close(spool->output);
    return NULL;
}

pm_spool *pm_spool_new(GPid perf, int control, int file, uint64_t start, int output) {
    pm_spool *spool = g_new0(pm_spool, 1);
    spool->perf = perf;
    spool->control = control;
    spool->file = file;
    spool->output = output;
    spool->offset = (off_t)start;
    spool->first_freed = (spool->offset / FREED_UNIT + 1) * FREED_UNIT; // perf rewrites its header
    g_unix_set_fd_nonblocking(output, TRUE, NULL);
    spool->thread = g_thread_new("spool", run, spool);
    return spool;
}

void pm_spool_free(pm_spool *spool) {
    if (spool != NULL) {
        g_thread_join(spool->thread);
        g_free(spool);
    }
}

uint64_t pm_spool_flushed(pm_spool *spool) {
    return spool->flushed;
}
