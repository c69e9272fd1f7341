// The files that a running process has mapped, also those that no path leads to any more. Netty and
// RocksDB delete their libraries after loading them, and others load theirs from a memfd.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

// Opens the file that was mapped from `path`, or returns -1. `inode` is 0 when unknown.
//
// Linux lets only a privileged user open a mapping. Anyone else gets the file if the process still
// has it open, and otherwise its loaded image (loaded_image.h).
int pm_mapped_file_open(const pm_process *process, const char *path, uint64_t inode,
                        GError **error);

G_END_DECLS
