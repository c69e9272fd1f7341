// The stacks of traced calls, from any number of tallies, as a source of records. They belong to
// one thread.
#pragma once

#include "base/cursor.h"
#include "perfmap/trace.h"
#include "record/source.h"

G_BEGIN_DECLS

typedef struct pm_traced_calls pm_traced_calls;

// With `signatures`, names have their parameter types.
pm_traced_calls *pm_traced_calls_new(bool signatures);
// Freeing the source frees the calls. Read it only after the last tally.
pm_record_source *pm_traced_calls_source(pm_traced_calls *calls);
// When the trace began and ended, on CLOCK_MONOTONIC.
void pm_traced_calls_set_span(pm_traced_calls *calls, uint64_t start, uint64_t end);

// Where a tally comes from.
typedef struct {
    uint32_t pid;
    const char *process_name;
} pm_tally_origin;

// Adds the stacks of one tally.
typedef struct pm_stack_reader pm_stack_reader;

// `start` is that of the tally's header.
pm_stack_reader *pm_stack_reader_new(pm_traced_calls *calls, const pm_tally_origin *origin,
                                     uint64_t start);
// Reads a frame, a stack or a sample at `offset`. False when it is damaged, or of another kind.
bool pm_stack_reader_read(pm_stack_reader *reader, uint32_t kind, uint32_t subject, uint32_t offset,
                          pm_cursor *record);
// After the records: takes the totals of a site, and adds those of its calls that have no stack.
void pm_stack_reader_complete(pm_stack_reader *reader, uint32_t site, const char *name,
                              const char *signature, pm_tally_sample totals);
// Frees the reader, whose calls are then final.
void pm_stack_reader_finish(pm_stack_reader *reader);

G_END_DECLS
