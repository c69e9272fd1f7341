// Puts records in time order. perf copies one CPU's ring buffer after another, so a recording is a
// series of runs that are each in order already. Only the runs are kept, in a heap, and records are
// taken from where they lie.
#pragma once

#include "base/block.h"
#include "base/memory.h"
#include "import/perfdata/attrs.h"

typedef struct {
    uint64_t time;     // of the record at `at`
    uint64_t sequence; // of two records with one time, the one written first comes first
    const uint8_t *at, *end;
    pm_block *block;
} pm_run;

// All zero is an empty order.
typedef struct {
    pm_run *heap;
    size_t count, capacity;
    uint64_t added;
    pm_block *spent; // holds the last record taken, whose run has ended
} pm_order;

void pm_order_clear(pm_order *order);
// Adds the whole records from `start` to `end`, whose times rise from `time`.
void pm_order_add(pm_order *order, pm_block *block, const uint8_t *start, const uint8_t *end,
                  uint64_t time);
void pm_order_end_first(pm_order *order);

static inline bool pm_run_precedes(const pm_run *a, const pm_run *b) {
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

// Moves the first run down to its place.
static inline void pm_order_sink(pm_order *order, pm_run run) {
    pm_run *heap = order->heap;
    size_t place = 0;
    for (size_t child = 1; child < order->count; child = 2 * place + 1) {
        child += child + 1 < order->count && pm_run_precedes(&heap[child + 1], &heap[child]);
        if (!pm_run_precedes(&heap[child], &run)) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = run;
}

static inline bool pm_order_has(const pm_order *order, uint64_t until) {
    return order->count > 0 && order->heap[0].time <= until;
}

// Runs take turns and chains are read backwards, which hides the sequence from the processor. The
// bytes are read once, so they need not displace the resolver's tables from the cache.
PM_PREFETCHER void pm_order_prefetch(pm_cursor coming) {
    enum { LINE = 64, REACH = 12 * LINE };
    for (size_t at = 0; at < MIN(pm_cursor_left(&coming), (size_t)REACH); at += LINE) {
        __builtin_prefetch(coming.at + at, 0, 0);
    }
}

// Takes the earliest record of an order that has one. It is valid until the next call.
static inline pm_raw pm_order_take(pm_order *order, pm_attrs *attrs) {
    pm_run run = order->heap[0];
    pm_cursor records = {run.at, run.end, false};
    pm_raw raw = pm_raw_take(&records);
    run.at = records.at;
    if (run.at == run.end) {
        pm_order_end_first(order);
    } else {
        pm_raw next = pm_raw_take(&records);
        run.time = pm_attrs_time_of(attrs, &next);
        pm_order_prefetch(records);
        pm_order_sink(order, run);
    }
    return raw;
}
