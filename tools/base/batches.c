#include "base/batches.h"

struct pm_batches {
    unsigned count;
    size_t size;
    GDestroyNotify clear;
    char *storage;

    GMutex lock; // guards the rest
    GCond changed;
    size_t sent, received, returned, awaited;
    bool closed, stopped;
};

pm_batches *pm_batches_new(unsigned count, size_t size, GDestroyNotify clear) {
    // No two batches share a cache line.
    enum { CACHE_LINE = 64 };
    size = (size / CACHE_LINE + 2) * CACHE_LINE;
    pm_batches *batches = g_new(pm_batches, 1);
    *batches = (pm_batches){
        .count = count, .size = size, .clear = clear, .storage = g_malloc0_n(count, size)};
    g_mutex_init(&batches->lock);
    g_cond_init(&batches->changed);
    return batches;
}

static void *batch_at(const pm_batches *batches, size_t number) {
    return batches->storage + number % batches->count * batches->size;
}

void pm_batches_free(pm_batches *batches) {
    if (batches == NULL) {
        return;
    }
    for (unsigned i = 0; batches->clear != NULL && i < batches->count; i++) {
        batches->clear(batch_at(batches, i));
    }
    g_cond_clear(&batches->changed);
    g_mutex_clear(&batches->lock);
    g_free(batches->storage);
    g_free(batches);
}

void *pm_batches_reserve(pm_batches *batches) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    while (batches->sent - batches->returned == batches->count && !batches->stopped) {
        g_cond_wait(&batches->changed, &batches->lock);
    }
    return batches->stopped ? NULL : batch_at(batches, batches->sent);
}

void pm_batches_send(pm_batches *batches) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    if (batches->sent++ == batches->received) {
        g_cond_signal(&batches->changed);
    }
}

void pm_batches_await(pm_batches *batches, size_t count) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    batches->awaited = count;
    while (batches->returned < count && !batches->stopped) {
        g_cond_wait(&batches->changed, &batches->lock);
    }
}

void pm_batches_close(pm_batches *batches) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    batches->closed = true;
    g_cond_signal(&batches->changed);
}

void *pm_batches_receive(pm_batches *batches) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    batches->returned = batches->received;
    // Waking the producer for every free batch would cost a context switch each.
    if (batches->sent - batches->returned == batches->count / 2 ||
        batches->returned == batches->awaited) {
        g_cond_signal(&batches->changed);
    }
    while (batches->received == batches->sent && !batches->closed) {
        g_cond_wait(&batches->changed, &batches->lock);
    }
    return batches->received < batches->sent ? batch_at(batches, batches->received++) : NULL;
}

void pm_batches_stop(pm_batches *batches) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&batches->lock);
    batches->stopped = true;
    g_cond_signal(&batches->changed);
}
