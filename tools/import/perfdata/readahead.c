#include "import/perfdata/readahead.h"

#include "base/batches.h"

enum { CAPACITY = 32 };

struct pm_readahead {
    pm_stream *stream;
    GThread *thread;
    pm_batches *chunks;
    // What follows the last chunk. The thread sets them before it closes the queue.
    pm_read_status status;
    GError *error;
};

static void *run(void *data) {
    pm_readahead *ahead = data;
    for (pm_chunk *chunk = NULL; (chunk = pm_batches_reserve(ahead->chunks)) != NULL;) {
        ahead->status = pm_stream_next(ahead->stream, chunk, &ahead->error);
        if (ahead->status != PM_READ_RECORD) {
            break;
        }
        pm_batches_send(ahead->chunks);
    }
    pm_batches_close(ahead->chunks);
    return NULL;
}

static void clear_chunk(void *chunk) {
    pm_block_unref(((pm_chunk *)chunk)->block);
}

pm_readahead *pm_readahead_new(pm_stream *stream) {
    pm_readahead *ahead = g_new0(pm_readahead, 1);
    ahead->stream = stream;
    ahead->chunks = pm_batches_new(CAPACITY, sizeof(pm_chunk), clear_chunk);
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
        pm_batches_stop(ahead->chunks);
        pm_source_cancel(pm_stream_source(ahead->stream));
        g_thread_join(ahead->thread);
    }
    pm_batches_free(ahead->chunks);
    g_clear_error(&ahead->error);
    g_free(ahead);
}

pm_read_status pm_readahead_next(pm_readahead *ahead, pm_chunk *chunk, GError **error) {
    pm_chunk *next = pm_batches_receive(ahead->chunks);
    if (next == NULL) {
        if (ahead->error != NULL) {
            g_propagate_error(error, g_steal_pointer(&ahead->error));
        }
        return ahead->status;
    }
    *chunk = *next;
    next->block = NULL;
    return PM_READ_RECORD;
}
