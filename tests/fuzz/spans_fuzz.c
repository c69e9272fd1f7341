// The memory in which a JVM tells `--during` about its calls. The input is its counters, then one
// bucket of open calls, then the start of the ring.
#include "base/cursor.h"
#include "fuzz.h"
#include "trace/span_reader.h"

static void fill(void *part, size_t size, pm_cursor *input) {
    size_t taken = MIN(size, pm_cursor_left(input));
    memset(part, 0, size);
    if (taken > 0) {
        memcpy(part, pm_cursor_take(input, taken), taken);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { CALLS = 32 };
    static pm_spans spans;
    pm_cursor input = pm_cursor_of(data, size);
    fill(&spans, offsetof(pm_spans, padding), &input);
    fill(spans.open[1], sizeof spans.open[1], &input);
    fill(spans.ring, CALLS * sizeof *spans.ring, &input);
    // A full ring takes a third of a second, so few inputs get one.
    if (spans.written != UINT64_MAX) {
        spans.written %= CALLS;
    }
    g_autoptr(pm_span_reader) reader = pm_span_reader_new(&spans, 100);
    for (size_t i = 0; i < CALLS; i++) {
        pm_span_reader_covers(reader, spans.ring[i].thread, spans.ring[i].start + i, spans.end);
    }
    return 0;
}
