#include "spans.h"

#include <pthread.h>

static pthread_mutex_t ring_lock = PTHREAD_MUTEX_INITIALIZER;

enum { NOT_OPEN = PM_SPAN_BUCKET_SIZE };

// The index of the thread's call in its bucket, or NOT_OPEN.
static size_t find_open(const pm_open_call *bucket, uint64_t thread) {
    size_t index = 0;
    while (index < NOT_OPEN && __atomic_load_n(&bucket[index].thread, __ATOMIC_RELAXED) != thread) {
        index++;
    }
    return index;
}

bool pm_spans_open(pm_spans *spans, uint64_t thread, uint64_t time) {
    pm_open_call *bucket = spans->open[thread % PM_SPAN_BUCKETS];
    if (find_open(bucket, thread) != NOT_OPEN) {
        return false;
    }
    for (size_t i = 0; i < PM_SPAN_BUCKET_SIZE; i++) {
        uint64_t nobody = 0;
        if (__atomic_compare_exchange_n(&bucket[i].thread, &nobody, thread, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED)) {
            __atomic_store_n(&bucket[i].start, time, __ATOMIC_RELEASE);
            return true;
        }
    }
    __atomic_fetch_add(&spans->crowded, 1, __ATOMIC_RELAXED);
    return false;
}

static void add_to_ring(pm_spans *spans, pm_call_span call) {
    pthread_mutex_lock(&ring_lock);
    uint64_t written = spans->written;
    spans->ring[written % PM_SPAN_RING_SIZE] = call;
    __atomic_store_n(&spans->written, written + 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&ring_lock);
}

// The call is in the ring before it leaves the table, so the tool always finds it in one of them.
void pm_spans_close(pm_spans *spans, pm_call_span call, bool is_open, bool is_chosen) {
    pm_open_call *bucket = spans->open[call.thread % PM_SPAN_BUCKETS];
    size_t outermost = find_open(bucket, call.thread);
    bool is_covered = outermost != NOT_OPEN && !is_open;
    if (is_chosen && !is_covered) {
        add_to_ring(spans, call);
    }
    if (is_open && outermost != NOT_OPEN) {
        __atomic_store_n(&bucket[outermost].start, 0, __ATOMIC_RELEASE);
        __atomic_store_n(&bucket[outermost].thread, 0, __ATOMIC_RELEASE);
    }
}
