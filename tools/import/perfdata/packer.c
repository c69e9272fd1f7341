#include "import/perfdata/packer.h"

#include "base/error.h"
#include "import/perfdata/format.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zstd.h>

enum {
    // Hours of samples.
    MAX_WAITING_MB = 256,
    MAX_PAYLOAD = 60000,
};

struct pm_packer {
    int fd;
    ZSTD_CCtx *zstd;
    GThread *thread;
    GAsyncQueue *queue; // GByteArray; an empty one is the last
    atomic_size_t waiting;
    atomic_int write_error;
    const char *failure; // of the caller's thread
};

static int write_all(int fd, const uint8_t *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

static void *write_queue(void *data) {
    pm_packer *packer = data;
    // A limit on file sizes must be an error, and not the end of the recording.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;) {
        g_autoptr(GByteArray) bytes = g_async_queue_pop(packer->queue);
        if (bytes->len == 0) {
            return NULL;
        }
        if (packer->write_error == 0) {
            packer->write_error = write_all(packer->fd, bytes->data, bytes->len);
        }
        packer->waiting -= bytes->len;
    }
}

pm_packer *pm_packer_new(int fd) {
    pm_packer *packer = g_new0(pm_packer, 1);
    packer->fd = fd;
    packer->zstd = ZSTD_createCCtx();
    packer->failure = packer->zstd == NULL ? "out of memory" : NULL;
    packer->queue = g_async_queue_new();
    packer->thread = g_thread_new("save", write_queue, packer);
    return packer;
}

bool pm_packer_finish(pm_packer *packer, GError **error) {
    g_async_queue_push(packer->queue, g_byte_array_new());
    g_thread_join(packer->thread);
    g_async_queue_unref(packer->queue);
    ZSTD_freeCCtx(packer->zstd);
    int write_error = packer->write_error;
    const char *failure = packer->failure;
    g_free(packer);
    if (write_error != 0) {
        errno = write_error;
        return pm_fail_errno(error, "the saved recording is cut short");
    }
    if (failure != NULL) {
        return pm_fail(error, "the saved recording is cut short: %s", failure);
    }
    return true;
}

static bool has_failed(pm_packer *packer) {
    if (packer->waiting > (size_t)MAX_WAITING_MB << 20) {
        packer->failure = "its disk has stopped taking data";
    }
    return packer->failure != NULL || packer->write_error != 0;
}

static void send_bytes(pm_packer *packer, const uint8_t *bytes, size_t size) {
    packer->waiting += size;
    g_async_queue_push(packer->queue, g_byte_array_append(g_byte_array_new(), bytes, (guint)size));
}

void pm_packer_add_plain(pm_packer *packer, const GByteArray *records) {
    if (records->len > 0 && !has_failed(packer)) {
        send_bytes(packer, records->data, records->len);
    }
}

void pm_packer_add_compressed(pm_packer *packer, const GByteArray *records) {
    ZSTD_inBuffer in = {records->data, records->len, 0};
    uint8_t record[PM_RECORD_HEADER_SIZE + MAX_PAYLOAD];
    for (size_t unflushed = records->len; unflushed > 0 && !has_failed(packer);) {
        ZSTD_outBuffer out = {record + PM_RECORD_HEADER_SIZE, MAX_PAYLOAD, 0};
        unflushed = ZSTD_compressStream2(packer->zstd, &out, &in, ZSTD_e_flush);
        if (ZSTD_isError(unflushed)) {
            packer->failure = ZSTD_getErrorName(unflushed);
            return;
        }
        struct perf_event_header header = {.type = PM_PERF_COMPRESSED,
                                           .size = (uint16_t)(PM_RECORD_HEADER_SIZE + out.pos)};
        memcpy(record, &header, sizeof header);
        send_bytes(packer, record, header.size);
    }
}
