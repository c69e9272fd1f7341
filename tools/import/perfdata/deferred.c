#include "import/perfdata/deferred.h"

#include "import/perfdata/format.h"
#include "record/copy.h"

enum { MAX_HELD_SIZE = 64 << 20 };

typedef struct {
    pm_record *record;
    bool awaits_chain;
    size_t size;
    GBytes *chain; // shared by all samples with one cookie
} held_record;

typedef struct {
    uint64_t cookie;
    GQueue records;
} waiting_thread;

static void held_free(void *data) {
    held_record *held = data;
    if (held != NULL) {
        g_bytes_unref(held->chain);
        g_free(held->record);
        g_free(held);
    }
}

static void thread_free(void *data) {
    waiting_thread *thread = data;
    g_queue_clear_full(&thread->records, held_free);
    g_free(thread);
}

void pm_deferred_init(pm_deferred *deferred, const pm_recording *recording) {
    deferred->recording = recording;
    deferred->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
}

void pm_deferred_clear(pm_deferred *deferred) {
    g_clear_pointer(&deferred->threads, g_hash_table_unref);
    g_queue_clear_full(&deferred->ready, held_free);
    g_clear_pointer(&deferred->current, held_free);
}

static held_record *copy(pm_deferred *deferred, const pm_record *record) {
    held_record *held = g_new0(held_record, 1);
    held->record = pm_record_copy(record, deferred->recording, &held->size);
    deferred->held_size += held->size;
    return held;
}

// `chain` is null when it will not come.
static void release_records(pm_deferred *deferred, waiting_thread *thread, GBytes *chain) {
    held_record *held;
    while ((held = g_queue_pop_head(&thread->records)) != NULL) {
        if (held->awaits_chain && chain == NULL) {
            deferred->orphans++;
        } else if (held->awaits_chain && g_bytes_get_size(chain) > 0) {
            held->chain = g_bytes_ref(chain);
            held->record->sample.user = g_bytes_get_data(chain, NULL);
            held->record->sample.user_depth = (uint32_t)(g_bytes_get_size(chain) / PM_WORD);
        }
        g_queue_push_tail(&deferred->ready, held);
    }
}

static waiting_thread *find(const pm_deferred *deferred, uint32_t tid) {
    return g_hash_table_lookup(deferred->threads, GUINT_TO_POINTER(tid));
}

static void release(pm_deferred *deferred, uint32_t tid, GBytes *chain) {
    release_records(deferred, find(deferred, tid), chain);
    g_hash_table_remove(deferred->threads, GUINT_TO_POINTER(tid));
}

static gboolean give_up(G_GNUC_UNUSED void *tid, void *thread, void *deferred) {
    release_records(deferred, thread, NULL);
    return TRUE;
}

void pm_deferred_flush(pm_deferred *deferred) {
    g_hash_table_foreach_remove(deferred->threads, give_up, deferred);
}

static void append(pm_deferred *deferred, waiting_thread *thread, held_record *held) {
    g_queue_push_tail(&thread->records, held);
    if (deferred->held_size > MAX_HELD_SIZE) {
        pm_deferred_flush(deferred);
    }
}

void pm_deferred_hold(pm_deferred *deferred, const pm_record *sample, uint64_t cookie) {
    waiting_thread *thread = find(deferred, sample->tid);
    if (thread == NULL) {
        thread = g_new0(waiting_thread, 1);
        g_hash_table_insert(deferred->threads, GUINT_TO_POINTER(sample->tid), thread);
    } else if (thread->cookie != cookie) {
        release_records(deferred, thread, NULL); // it has left the kernel: their chain was lost
    }
    thread->cookie = cookie;
    held_record *held = copy(deferred, sample);
    held->awaits_chain = true;
    append(deferred, thread, held);
}

void pm_deferred_join(pm_deferred *deferred, const pm_record *chain, uint64_t cookie) {
    const waiting_thread *thread = find(deferred, chain->tid);
    if (thread != NULL && thread->cookie == cookie) {
        g_autoptr(GBytes) words =
            g_bytes_new(chain->sample.user, (size_t)PM_WORD * chain->sample.user_depth);
        release(deferred, chain->tid, words);
    }
}

bool pm_deferred_intercept(pm_deferred *deferred, const pm_record *record) {
    waiting_thread *thread = find(deferred, record->tid);
    if (thread == NULL) {
        return false;
    }
    switch (record->kind) {
    case PM_RECORD_SAMPLE:
    case PM_RECORD_SWITCH:
        append(deferred, thread, copy(deferred, record));
        return true;
    case PM_RECORD_EXIT:
        append(deferred, thread, copy(deferred, record));
        if (find(deferred, record->tid) != NULL) {
            release(deferred, record->tid, NULL);
        }
        return true;
    default:
        return false;
    }
}

bool pm_deferred_next(pm_deferred *deferred, pm_record *record) {
    held_record *held = g_queue_pop_head(&deferred->ready);
    if (held == NULL) {
        return false;
    }
    held_free(deferred->current);
    deferred->current = held;
    deferred->held_size -= held->size;
    *record = *held->record;
    return true;
}
