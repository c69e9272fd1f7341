// Finds the sources of a recording's records, whatever it is kept in.
#pragma once

#include "base/source.h"
#include "import/perfdata/metadata.h"

// Reads the header into `metadata`, and returns the sources, each at its first record. The first
// is the main one, and any others are the files of perf's threads. Arguments as for pm_reader_open.
GPtrArray *pm_open_sources(int fd, const uint8_t *head, size_t head_size, const char *name,
                           pm_metadata *metadata, GError **error);
