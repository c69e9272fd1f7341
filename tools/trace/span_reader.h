// When the threads of one JVM were inside chosen calls: the tool's side of pm_spans
// (perfmap/trace.h), in which nothing is trusted. It belongs to one thread.
#pragma once

#include "perfmap/trace.h"

#include <glib.h>

G_BEGIN_DECLS

// The calls that are remembered after their end. A sample may come long after its time.
enum { PM_REMEMBERED_CALLS = 500000 };

typedef struct pm_span_reader pm_span_reader;

// Borrows `spans`, which the agent may go on writing. Calls of `threshold` nanoseconds are chosen.
pm_span_reader *pm_span_reader_new(const pm_spans *spans, uint64_t threshold);
void pm_span_reader_free(pm_span_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_span_reader, pm_span_reader_free)

// Takes the calls that have ended. Call it often enough for the ring not to fill.
void pm_span_reader_catch_up(pm_span_reader *reader);
// Whether `thread` was inside a chosen call at `time`. That is certain once `now`, the time of
// asking or else of the trace's end, is a threshold later.
bool pm_span_reader_covers(pm_span_reader *reader, uint64_t thread, uint64_t time, uint64_t now);

typedef struct {
    uint64_t overwritten; // calls that were lost from the ring
    uint64_t forgotten;   // questions about a time whose calls were no longer remembered
    uint64_t crowded;     // as in pm_spans
    bool has_virtual;     // a chosen call ended on a virtual thread
} pm_span_losses;

pm_span_losses pm_span_reader_get_losses(const pm_span_reader *reader);

G_END_DECLS
