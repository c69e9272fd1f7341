#include "import/perfdata/readahead.h"

enum { CAPACITY = 32 };

struct pm_readahead {
    pm_stream *stream;
    GThread *thread;
    GMutex lock; // guards the rest
    GCond changed;
    pm_chunk chunks[CAPACITY];
    size_t taken, made;
    pm_read_status status; // what follows the last chunk; PM_READ_RECORD while more may come
    GError *error;
    bool stopping;
};

// Returns whether to go on.
static bool hand_over(pm_readahead *ahead, pm_read_status status, const pm_chunk *chunk) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    ahead->status = status;
    if (status == PM_READ_RECORD) {
        ahead->chunks[ahead->made++ % CAPACITY] = *chunk;
    }
    g_cond_signal(&ahead->changed);
    while (ahead->made - ahead->taken == CAPACITY && !ahead->stopping) {
        g_cond_wait(&ahead->changed, &ahead->lock);
    }
    return status == PM_READ_RECORD && !ahead->stopping;
}

static void *run(void *data) {
    pm_readahead *ahead = data;
    pm_chunk chunk;
    pm_read_status status;
    do {
        status = pm_stream_next(ahead->stream, &chunk, &ahead->error);
    } while (hand_over(ahead, status, &chunk));
    return NULL;
}

pm_readahead *pm_readahead_new(pm_stream *stream) {
    pm_readahead *ahead = g_new0(pm_readahead, 1);
    ahead->stream = stream;
    ahead->status = PM_READ_RECORD;
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    ahead->thread = g_thread_try_new("readahead", run, ahead, NULL);
    if (ahead->thread == NULL) {
        g_clear_pointer(&ahead, pm_readahead_free);
    }
    return ahead;
}

void pm_readahead_free(pm_readahead *ahead) {
    if (ahead == NULL) {
        return;
    }
    if (ahead->thread != NULL) {
        g_mutex_lock(&ahead->lock);
        ahead->stopping = true;
        g_cond_signal(&ahead->changed);
        g_mutex_unlock(&ahead->lock);
        pm_source_cancel(pm_stream_source(ahead->stream));
        g_thread_join(ahead->thread);
    }
    while (ahead->taken < ahead->made) {
        pm_block_unref(ahead->chunks[ahead->taken++ % CAPACITY].block);
    }
    g_clear_error(&ahead->error);
    g_cond_clear(&ahead->changed);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}

pm_read_status pm_readahead_next(pm_readahead *ahead, pm_chunk *chunk, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    while (ahead->taken == ahead->made && ahead->status == PM_READ_RECORD) {
        g_cond_wait(&ahead->changed, &ahead->lock);
    }
    if (ahead->taken == ahead->made) {
        if (ahead->error != NULL) {
            g_propagate_error(error, g_steal_pointer(&ahead->error));
        }
        return ahead->status;
    }
    *chunk = ahead->chunks[ahead->taken++ % CAPACITY];
    // Waking the thread for every free place would cost a context switch a chunk.
    if (ahead->made - ahead->taken == CAPACITY / 2) {
        g_cond_signal(&ahead->changed);
    }
    return PM_READ_RECORD;
}
