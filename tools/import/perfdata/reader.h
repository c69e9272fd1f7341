// Reads a perf recording (file, pipe or directory, plain or compressed) as decoded records in time
// order. A reader belongs to one thread.
#pragma once

#include "record/event_names.h"
#include "record/source.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_reader pm_reader;

// Whether `head`, the first bytes of an input, starts a perf recording.
bool pm_reader_recognises(const uint8_t *head, size_t size);
// Reads a file, pipe or directory from a descriptor that stays the caller's. `head` holds the bytes
// already taken from a pipe. `name` is for messages.
pm_reader *pm_reader_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                          GError **error);
void pm_reader_free(pm_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_reader, pm_reader_free)

// The reader as a source, which frees the reader with itself.
pm_record_source *pm_reader_source(pm_reader *reader);
pm_read_status pm_reader_next(pm_reader *reader, pm_record *record, GError **error);

G_END_DECLS
