// A location is what an address meant when it was sampled. It is found and named once, and then
// known by its id. A step is a location in a stack: the id, with the facts that every sample needs
// packed beside it so that they cost no further memory access.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t pm_step_id;

enum {
    PM_STEP_LINK = 3, // a pm_link
    PM_STEP_SORT = 7 << 2,
    PM_STEP_JAVA = 1 << 2,
    PM_STEP_JVM = 2 << 2,           // HotSpot's own code, or a stub
    PM_STEP_ROOT = 3 << 2,          // the outermost frame of its thread
    PM_STEP_OPAQUE = 4 << 2,        // in a binary that is not at hand, so it may be a root
    PM_STEP_VIRTUAL_ENTRY = 5 << 2, // where a carrier thread enters a virtual one
    PM_STEP_FROZEN = 6 << 2,        // stands for the frames that a virtual thread has on the heap
    PM_STEP_LABEL = 7 << 2,         // no code
    PM_STEP_SPARE = 1 << 5,         // never set in a step, so that tables can hold other values too
    PM_STEP_SHIFT = 6,
};

// The steps that every profile has. Location 0 is none.
enum {
    PM_STEP_UNMAPPED = 1 << PM_STEP_SHIFT, // not an address of code
    PM_STEP_TRUNCATED = 2 << PM_STEP_SHIFT,
    PM_STEP_FOREIGN = 3 << PM_STEP_SHIFT,
    // Gaps: the frame-pointer chain skipped, or may have skipped, a caller here.
    PM_STEP_SKIPPED = 4 << PM_STEP_SHIFT,
    PM_STEP_MAYBE_SKIPPED = 5 << PM_STEP_SHIFT,
    PM_STEP_HIDDEN = 6 << PM_STEP_SHIFT, // a frame that the profile's detail leaves out
};

static inline uint32_t pm_step_location(pm_step_id step) {
    return step >> PM_STEP_SHIFT;
}

static inline unsigned pm_step_sort(pm_step_id step) {
    return step & PM_STEP_SORT;
}

static inline bool pm_step_is_gap(pm_step_id step) {
    return step == PM_STEP_SKIPPED || step == PM_STEP_MAYBE_SKIPPED;
}
