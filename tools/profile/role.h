// What a frame is to a Java developer. Every wait ends in the kernel's scheduler and every native
// allocation in malloc, so such weights are booked to the innermost frame of the highest role.
#pragma once

#include "record/frame.h"

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

typedef enum {
    PM_ROLE_NONE,      // a process, a thread or a label
    PM_ROLE_MECHANISM, // how a thread waits or gets memory, and frames without a name
    PM_ROLE_NATIVE,
    PM_ROLE_JDK,
    PM_ROLE_APPLICATION, // its libraries too
} pm_role;

pm_role pm_role_of(const char *name, pm_frame_kind kind);
// Whether the frame, at the outer end of a stack, only starts a program, a thread or a task.
bool pm_is_plumbing(const char *name);

static inline bool pm_is_java(pm_frame_kind kind) {
    return kind == PM_FRAME_COMPILED || kind == PM_FRAME_INLINED || kind == PM_FRAME_INTERPRETED ||
           kind == PM_FRAME_JAVA;
}

G_END_DECLS
