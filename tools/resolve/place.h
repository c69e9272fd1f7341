// What a location stands for, as it passes from the thread that finds it to the one that names it.
#pragma once

#include "resolve/java_frames.h"
#include "resolve/location_table.h"

G_BEGIN_DECLS

// A thread of the profile: pm_thread, with texts in place of their ids. Null is unknown.
typedef struct {
    const char *process_name, *name;
    const char *service, *container, *pod, *unit;
    uint32_t pid, tid;
    bool is_virtual;
} pm_owner;

typedef enum {
    PM_PLACE_NONE, // a gap, or a location that is defined again later
    PM_PLACE_FRAME,
    PM_PLACE_JAVA,
    PM_PLACE_OWNER,
} pm_place_kind;

// All that it points to stays unchanged until it has been named.
typedef struct {
    pm_place_kind kind;
    uint32_t location;
    union {
        pm_frame_spec frame;
        pm_java_place java;
        const pm_owner *owner;
    };
} pm_place;

// Adds the place's frames to the profile, and their ids (uint32_t) to `frames`.
pm_definition pm_place_name(const pm_place *place, pm_profile *profile, GArray *frames);

G_END_DECLS
