// Turns a pprof profile's locations into a recording's frames.
#pragma once

#include "import/pprof/message.h"
#include "record/record.h"

typedef struct pm_pprof_locations pm_pprof_locations;

// Borrows `message` and `recording`, to which nobody else may add frames. `detail` is the pm_detail
// that is wanted.
pm_pprof_locations *pm_pprof_locations_new(const Pprof__Profile *message, pm_recording *recording,
                                           unsigned detail);
void pm_pprof_locations_free(pm_pprof_locations *locations);

// The sample's frames (uint32_t), outermost first, valid until the next call. Null when it names a
// location that there is not, or is too deep.
const GArray *pm_pprof_locations_stack(pm_pprof_locations *locations, const Pprof__Sample *sample);
