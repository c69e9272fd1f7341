// The binaries that recorded processes have mapped. Each is opened when it is mapped and then held,
// because it may be deleted or replaced, or go with its container, before its names are needed.
// Processes that map the same file share one descriptor.
#pragma once

#include "host/process.h"
#include "record/record.h"

G_BEGIN_DECLS

typedef struct pm_binaries pm_binaries;

typedef struct {
    pm_binaries *owner;
    pm_mapping identity; // its path, device and inode
    int fd;
} pm_held_binary;

pm_binaries *pm_binaries_new(void);
// All must have been released.
void pm_binaries_free(pm_binaries *binaries);

// A reference to the file of a mapping, or null when it cannot be opened.
pm_held_binary *pm_binaries_hold(pm_binaries *binaries, const pm_process *process,
                                 const pm_mapping *mapping);
pm_held_binary *pm_held_binary_ref(pm_held_binary *binary);
void pm_held_binary_release(pm_held_binary *binary);

// Whether it is the file with this inode that was mapped from `path`.
bool pm_held_binary_is(const pm_held_binary *binary, const char *path, uint64_t inode);
// Such a file, whoever holds it; null when there is none, or more than one.
const pm_held_binary *pm_binaries_find(const pm_binaries *binaries, const char *path,
                                       uint64_t inode);

G_END_DECLS
