// The names by which pprof's readers and profile stores know an event.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

typedef struct {
    const char *samples; // of the column that counts them
    char name[64];       // of the column with the periods' sums
    char period_name[64];
    const char *unit; // of both: "nanoseconds", "bytes" or "count"
    uint64_t period;
} pm_sample_type;

pm_sample_type pm_sample_type_of(const pm_profile_event *event);

G_END_DECLS
