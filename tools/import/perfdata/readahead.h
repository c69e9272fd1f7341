// Runs a stream on a thread of its own, a few chunks ahead of the receiver.
#pragma once

#include "import/perfdata/stream.h"

typedef struct pm_readahead pm_readahead;

// Borrows `stream`, which nobody else may use until it has ended or the readahead is freed.
// Returns null when the system has no thread to spare.
pm_readahead *pm_readahead_new(pm_stream *stream);
void pm_readahead_free(pm_readahead *ahead);

// As pm_stream_next.
pm_read_status pm_readahead_next(pm_readahead *ahead, pm_chunk *chunk, GError **error);
