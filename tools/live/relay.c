#include "live/relay.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 20,
    // Past this, perf has to wait, and the kernel counts the samples that are lost.
    MAX_BACKLOG = 512 << 20,
};

struct pm_relay {
    int input, copy, pipe[2];
    GThread *thread;
    // The thread's own:
    GQueue backlog; // GByteArray
    size_t offset;  // how much of the first has been passed on
    bool input_ended;

    GMutex lock; // for the rest, and held while bytes leave the input
    uint64_t received, passed;
    GByteArray *tail;
    int copy_error;
};

static void write_copy(pm_relay *relay, const GByteArray *chunk) {
    for (size_t done = 0; relay->copy >= 0 && relay->copy_error == 0 && done < chunk->len;) {
        ssize_t count = write(relay->copy, chunk->data + done, chunk->len - done);
        relay->copy_error = count < 0 ? errno : 0;
        done += (size_t)MAX(count, 0);
    }
}

static void enqueue(pm_relay *relay, GByteArray *chunk) {
    write_copy(relay, chunk);
    relay->received += chunk->len;
    g_queue_push_tail(&relay->backlog, chunk);
}

// Moves pages from pipe to pipe without copying them.
static bool pass_directly(pm_relay *relay) {
    if (relay->copy >= 0 || !g_queue_is_empty(&relay->backlog)) {
        return false;
    }
    ssize_t count = splice(relay->input, NULL, relay->pipe[1], NULL, CHUNK_SIZE, SPLICE_F_NONBLOCK);
    relay->received += (uint64_t)MAX(count, 0);
    relay->passed += (uint64_t)MAX(count, 0);
    return count > 0;
}

static size_t waiting_input(const pm_relay *relay) {
    int count = 0;
    ioctl(relay->input, FIONREAD, &count);
    return (size_t)count;
}

static void receive(pm_relay *relay) {
    if (pass_directly(relay)) {
        return;
    }
    size_t size = MAX(waiting_input(relay), 1);
    uint8_t *bytes = g_malloc(size);
    ssize_t count = read(relay->input, bytes, size);
    relay->input_ended = count == 0 || (count < 0 && errno != EAGAIN);
    enqueue(relay, g_byte_array_new_take(bytes, (size_t)MAX(count, 0)));
    if (relay->input_ended && relay->tail != NULL) {
        enqueue(relay, g_steal_pointer(&relay->tail));
    }
}

static void pass_backlog(pm_relay *relay) {
    GByteArray *chunk = g_queue_peek_head(&relay->backlog);
    ssize_t count = write(relay->pipe[1], chunk->data + relay->offset, chunk->len - relay->offset);
    relay->offset += (size_t)MAX(count, 0);
    relay->passed += (uint64_t)MAX(count, 0);
    if (relay->offset == chunk->len) {
        g_byte_array_unref(g_queue_pop_head(&relay->backlog));
        relay->offset = 0;
    }
}

static void *run(void *data) {
    pm_relay *relay = data;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    while (!relay->input_ended || !g_queue_is_empty(&relay->backlog)) {
        bool has_room = !relay->input_ended && relay->received - relay->passed < MAX_BACKLOG;
        struct pollfd waited[] = {
            {has_room ? relay->input : -1, POLLIN, 0},
            {relay->pipe[1], g_queue_is_empty(&relay->backlog) ? 0 : POLLOUT, 0}};
        poll(waited, G_N_ELEMENTS(waited), -1);
        if ((waited[1].revents & POLLERR) != 0) { // the reader has gone
            break;
        }
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);
        if (waited[1].revents != 0) {
            pass_backlog(relay);
        }
        if (waited[0].revents != 0) {
            receive(relay);
        }
    }
    close(relay->pipe[1]);
    return NULL;
}

pm_relay *pm_relay_new(GByteArray *head, int input, int copy, GError **error) {
    g_autoptr(GByteArray) first = head;
    g_autofree pm_relay *relay = g_new0(pm_relay, 1);
    if (!g_unix_open_pipe(relay->pipe, FD_CLOEXEC, error)) {
        return NULL;
    }
    fcntl(relay->pipe[1], F_SETPIPE_SZ, CHUNK_SIZE);
    g_unix_set_fd_nonblocking(relay->pipe[1], TRUE, NULL);
    relay->input = input;
    relay->copy = copy;
    g_mutex_init(&relay->lock);
    enqueue(relay, g_steal_pointer(&first));
    relay->thread = g_thread_new("relay", run, relay);
    return g_steal_pointer(&relay);
}

void pm_relay_free(pm_relay *relay) {
    if (relay == NULL) {
        return;
    }
    close(relay->pipe[0]);
    g_thread_join(relay->thread);
    g_queue_clear_full(&relay->backlog, (GDestroyNotify)g_byte_array_unref);
    g_clear_pointer(&relay->tail, g_byte_array_unref);
    g_mutex_clear(&relay->lock);
    g_free(relay);
}

int pm_relay_output(const pm_relay *relay) {
    return relay->pipe[0];
}

void pm_relay_set_tail(pm_relay *relay, GByteArray *tail) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);
    relay->tail = tail;
}

uint64_t pm_relay_mark(pm_relay *relay) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);
    return relay->received + waiting_input(relay);
}

bool pm_relay_has_passed(pm_relay *relay, uint64_t mark) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);
    return relay->passed >= mark;
}

int pm_relay_copy_error(pm_relay *relay) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);
    return relay->copy_error;
}
