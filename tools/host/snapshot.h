// What the kernel would have reported of a process that runs already, read from /proc.
#pragma once

#include "record/record.h"

#include <sys/types.h>

G_BEGIN_DECLS

// The record's pointers are valid during the call.
typedef void (*pm_snapshot_visitor)(const pm_record *record, void *context);

// Gives a PM_RECORD_COMM for each thread, the main one first, and then a PM_RECORD_MAPPING for each
// mapping of code, all at `time`. Gives nothing for a process that has ended.
void pm_snapshot_take(pid_t pid, uint64_t time, pm_snapshot_visitor visit, void *context);

G_END_DECLS
