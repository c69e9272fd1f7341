// Runs Linux perf on processes, with its recording going to a pipe. It needs perf 5.12 or later,
// for the commands of its control pipe.
#pragma once

#include "host/system.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

G_BEGIN_DECLS

enum {
    PM_PERF_FREQUENCY = 99,
    PM_PERF_MAX_STACK = 65528, // a sample's size has 16 bits
};
// The least for each CPU with which stack copies were not lost on a busy machine.
#define PM_PERF_USUAL_RING (UINT64_C(4) << 20)

typedef struct {
    char **events;       // perf's names; null for CPU time
    unsigned frequency;  // samples a second; 0 for `period`, or the event's default
    unsigned period;     // events a sample; 0 for `frequency`, or the event's default
    unsigned stack_size; // bytes of stack to copy; 0 to follow frame pointers
    bool off_cpu;        // sample each context switch instead, and note when threads run again
    bool compress;       // if this perf can
} pm_perf_settings;

typedef struct pm_perf pm_perf;

// The path of perf, or null with the remedy.
char *pm_perf_find(GError **error);
// Whether the kernel lets this user sample their processes, in user code or in the kernel too.
bool pm_perf_check_permission(bool kernel, GError **error);
// The bytes of each CPU's ring buffer: enough for the settings, or else all that the user may lock.
uint64_t pm_perf_ring_size(const pm_perf_settings *settings);

// Returns once perf is sampling `processes`, as pm_process, and their future children.
// What perf has written by then is appended to `head`.
pm_perf *pm_perf_start(const pm_perf_settings *settings, const GPtrArray *processes,
                       GByteArray *head, GError **error);
// Ends perf if it still runs.
void pm_perf_free(pm_perf *perf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_perf, pm_perf_free)

// The rest of the recording: a non-blocking pipe, which must be read all the time.
int pm_perf_output(const pm_perf *perf);
// perf empties its rings by itself only when they are half full. This asks it to do so now, and
// returns the CLOCK_MONOTONIC time up to which earlier calls have brought all records into the
// pipe.
uint64_t pm_perf_flush(pm_perf *perf);
// Asks perf to write what it has and end the pipe.
void pm_perf_stop(pm_perf *perf);
// Ends the pipe of a perf that does not obey.
void pm_perf_kill(const pm_perf *perf);
// After the pipe has ended: whether perf ended in good order. The error quotes it.
bool pm_perf_wait(pm_perf *perf, GError **error);

G_END_DECLS
