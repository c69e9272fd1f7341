// A JVM in a container has thread ids of its own, and may have a clock of its own. This turns them
// into the tool's.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

G_BEGIN_DECLS

typedef struct pm_viewpoint pm_viewpoint;

pm_viewpoint *pm_viewpoint_new(pid_t pid);
void pm_viewpoint_free(pm_viewpoint *viewpoint);

// How far the JVM's CLOCK_MONOTONIC is ahead of the tool's, in nanoseconds.
int64_t pm_viewpoint_clock_shift(const pm_viewpoint *viewpoint);
// The tool's id for a thread. It is the process's for 0, and for a thread that ended unseen.
pid_t pm_viewpoint_thread(pm_viewpoint *viewpoint, pid_t inner_tid);
// Lets the next unknown thread cause a look at /proc. Call it before each batch.
void pm_viewpoint_expire(pm_viewpoint *viewpoint);

G_END_DECLS
