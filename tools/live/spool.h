// A pipe for recordings that perf cannot write to one.
//
// In a pipe, perf lists an id for each thread on each CPU in one record of at most 64 KiB, and so
// fails on a JVM with 256 threads on 32 CPUs. It writes a file in memory instead, and a thread
// passes the file's records on and frees them.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_spool pm_spool;

// perf writes `file`, whose records begin at `start`. The spool pings through `control`, and takes
// over the pipe `output`, which it closes after perf has ended.
pm_spool *pm_spool_new(GPid perf, int control, int file, uint64_t start, int output);
// perf must have ended, or been killed, and must not have been waited for yet.
void pm_spool_free(pm_spool *spool);
// The CLOCK_MONOTONIC time up to which all records have gone into the pipe.
uint64_t pm_spool_flushed(pm_spool *spool);

G_END_DECLS
