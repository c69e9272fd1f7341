#include "pauses.h"

#include "now.h"

#include <stdatomic.h>

// Far more than a JVM makes between two writes. Any beyond it are left out.
enum { CAPACITY = 1024 };

// A ring with one producer, the JVM's collecting thread, and one consumer.
static struct { uint64_t start, end; } ring[CAPACITY];
static atomic_uint produced, consumed;
static _Atomic uint64_t began; // 0 outside a pause

void pm_pauses_begin(void) {
    began = pm_now();
}

void pm_pauses_end(void) {
    uint64_t start = atomic_exchange(&began, 0);
    unsigned next = produced;
    if (start != 0 && next - consumed < CAPACITY) {
        ring[next % CAPACITY].start = start;
        ring[next % CAPACITY].end = pm_now();
        produced = next + 1;
    }
}

void pm_pauses_write(pm_journal *journal) {
    pm_buffer record = {0};
    for (unsigned next = consumed; next != produced; consumed = ++next) {
        record.size = 0;
        pm_buffer_add_varint(&record, ring[next % CAPACITY].start);
        pm_buffer_add_varint(&record, ring[next % CAPACITY].end - ring[next % CAPACITY].start);
        pm_journal_write(journal, PM_JOURNAL_COLLECTION, &record, PM_WRITE_SOON);
    }
    pm_buffer_free(&record);
}
