// Which of a sample's values make an event.
#pragma once

#include "import/pprof/message.h"
#include "record/record.h"

#define PM_NO_COLUMN SIZE_MAX

typedef struct {
    size_t weight;  // the column of the event's weight
    uint64_t scale; // from that to the event's unit
    size_t count;   // the column of its number of samples, or PM_NO_COLUMN
} pm_pprof_columns;

// Adds the profile's events to the recording, its default first. Returns their pm_pprof_columns.
GArray *pm_pprof_columns_find(const Pprof__Profile *message, pm_recording *recording);
