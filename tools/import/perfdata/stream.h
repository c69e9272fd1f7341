// Cuts a source into chunks of whole records, in the order in which they were written. Compressed
// records are replaced by what they hold. A stream belongs to one thread at a time.
#pragma once

#include "base/source.h"

typedef struct {
    pm_block *block; // a reference for the receiver to drop
    pm_cursor bytes;
    bool tracing_data; // `bytes` is not records, but the payload of a TRACING_DATA record
    uint64_t offset;   // how far the source has been read
} pm_chunk;

typedef struct pm_stream pm_stream;

// Takes over `source`.
pm_stream *pm_stream_new(pm_source *source);
void pm_stream_free(pm_stream *stream);

pm_source *pm_stream_source(const pm_stream *stream);
// Answers PM_READ_RECORD with a chunk. Damage ends the stream.
pm_read_status pm_stream_next(pm_stream *stream, pm_chunk *chunk, GError **error);
// Whether chunks have turned out to need real work: a pipe's copying, decompression, or page
// faults.
bool pm_stream_is_costly(const pm_stream *stream);
// After the end: a sentence on the damage that caused it, or null.
const char *pm_stream_damage(const pm_stream *stream);
