// Turns a pprof profile's locations into a recording's frames.
#pragma once

#include "import/pprof/message.h"
#include "import/text/frame_text.h"

typedef struct pm_pprof_locations pm_pprof_locations;

// Borrows `message` and `recording`. `detail` is the pm_detail that is wanted.
pm_pprof_locations *pm_pprof_locations_new(const Input__Profile *message, pm_recording *recording,
                                           unsigned detail);
void pm_pprof_locations_free(pm_pprof_locations *locations);

// Appends the frames (uint32_t) of the location, outermost first. False when there is no such id.
bool pm_pprof_locations_append(pm_pprof_locations *locations, uint64_t id, pm_frame_role role,
                               GArray *frames);
