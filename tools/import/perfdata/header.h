// The header of a recording in a file, with the attributes and features that it points to.
#pragma once

#include "import/perfdata/metadata.h"

typedef struct {
    uint64_t data_start, data_end; // where the records are
    bool in_directory;             // more records are in the files data.N beside this one
} pm_header;

// Checks the first PM_PIPE_HEADER_SIZE bytes, and tells whether the format is that of a pipe.
bool pm_header_identify(pm_cursor start, bool *piped, GError **error);
// Reads the header of a regular file in either format. Errors do not name the file.
bool pm_header_read(int fd, uint64_t file_size, const char *name, pm_metadata *metadata,
                    pm_header *header, GError **error);
