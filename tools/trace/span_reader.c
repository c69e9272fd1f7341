#include "trace/span_reader.h"

struct pm_span_reader {
    const pm_spans *spans;
    uint64_t threshold;
    uint64_t read; // of `spans->written`
    GTree *ended;  // pm_call_span, by thread and end
    GQueue by_age; // the same, which it owns
    uint64_t remembered_from;
    pm_span_losses losses;
};

static gint compare_calls(gconstpointer left, gconstpointer right) {
    const pm_call_span *first = left;
    const pm_call_span *second = right;
    if (first->thread != second->thread) {
        return first->thread < second->thread ? -1 : 1;
    }
    return (first->end > second->end) - (first->end < second->end);
}

pm_span_reader *pm_span_reader_new(const pm_spans *spans, uint64_t threshold) {
    pm_span_reader reader = {spans, threshold, .ended = g_tree_new(compare_calls)};
    return g_memdup2(&reader, sizeof reader);
}

void pm_span_reader_free(pm_span_reader *reader) {
    if (reader != NULL) {
        g_tree_unref(reader->ended);
        g_queue_clear_full(&reader->by_age, g_free);
        g_free(reader);
    }
}

static uint64_t load(const uint64_t *shared) {
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static void remember(pm_span_reader *reader, pm_call_span call) {
    if (reader->by_age.length == PM_REMEMBERED_CALLS) {
        g_autofree pm_call_span *oldest = g_queue_pop_head(&reader->by_age);
        reader->remembered_from = MAX(reader->remembered_from, oldest->end);
        g_tree_remove(reader->ended, oldest);
    }
    pm_call_span *copy = g_memdup2(&call, sizeof call);
    g_tree_replace(reader->ended, copy, copy);
    g_queue_push_tail(&reader->by_age, copy);
    reader->losses.has_virtual |= (call.thread & PM_SPAN_VIRTUAL) != 0;
}

// The agent may be writing the entry after the last, which has the place of the oldest.
void pm_span_reader_catch_up(pm_span_reader *reader) {
    const pm_spans *spans = reader->spans;
    uint64_t written = load(&spans->written);
    if (written - reader->read > PM_SPAN_RING_SIZE) {
        reader->losses.overwritten += written - reader->read - PM_SPAN_RING_SIZE;
        reader->read = written - PM_SPAN_RING_SIZE;
    }
    for (; reader->read != written; reader->read++) {
        const pm_call_span *entry = &spans->ring[reader->read % PM_SPAN_RING_SIZE];
        pm_call_span call = {load(&entry->thread), load(&entry->start), load(&entry->end)};
        if (load(&spans->written) - reader->read < PM_SPAN_RING_SIZE) {
            remember(reader, call);
        } else {
            reader->losses.overwritten++;
        }
    }
}

// When the thread entered the call that it is in; 0 when it is in none.
static uint64_t start_of_open_call(const pm_spans *spans, uint64_t thread) {
    const pm_open_call *bucket = spans->open[thread % PM_SPAN_BUCKETS];
    for (size_t i = 0; i < PM_SPAN_BUCKET_SIZE; i++) {
        if (load(&bucket[i].thread) == thread) {
            uint64_t start = load(&bucket[i].start);
            return load(&bucket[i].thread) == thread ? start : 0;
        }
    }
    return 0;
}

static bool is_in_open_call(const pm_span_reader *reader, uint64_t thread, uint64_t time,
                            uint64_t now) {
    uint64_t start = start_of_open_call(reader->spans, thread);
    uint64_t end = load(&reader->spans->end);
    uint64_t until = end != 0 ? MIN(now, end) : now;
    return start != 0 && start <= time && time <= until && until - start >= reader->threshold;
}

// The open calls come first: one that leaves them meanwhile is in the ring by then.
bool pm_span_reader_covers(pm_span_reader *reader, uint64_t thread, uint64_t time, uint64_t now) {
    if (is_in_open_call(reader, thread, time, now)) {
        return true;
    }
    pm_span_reader_catch_up(reader);
    GTreeNode *node =
        g_tree_lower_bound(reader->ended, &(pm_call_span){.thread = thread, .end = time});
    const pm_call_span *next = node != NULL ? g_tree_node_key(node) : NULL;
    if (next != NULL && next->thread == thread && next->start <= time) {
        return true;
    }
    reader->losses.forgotten += time <= reader->remembered_from;
    return false;
}

pm_span_losses pm_span_reader_get_losses(const pm_span_reader *reader) {
    pm_span_losses losses = reader->losses;
    losses.crowded = load(&reader->spans->crowded);
    return losses;
}
