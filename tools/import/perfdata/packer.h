// Writes the records of a perf.data to a file, compressed as `perf record -z` does. The disk is
// left to a thread, so that a slow one holds up nobody: what it has not yet taken waits in memory.
#pragma once

#include <glib.h>
#include <stdbool.h>

// The most that one flush may hold.
enum { PM_PACKER_MAX_FLUSH = 1 << 20 };

typedef struct pm_packer pm_packer;

// `fd` stays the caller's.
pm_packer *pm_packer_new(int fd);
// Waits until all is written, and frees the packer. `error` may be null.
bool pm_packer_finish(pm_packer *packer, GError **error);

// Each of these takes whole records, and does nothing after a failure.
void pm_packer_add_plain(pm_packer *packer, const GByteArray *records);
void pm_packer_add_compressed(pm_packer *packer, const GByteArray *records);
