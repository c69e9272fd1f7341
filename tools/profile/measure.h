// What the events that perfmap knows by name measure, and what follows from that for their readers.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

typedef enum {
    PM_MEASURE_OTHER,
    PM_MEASURE_CPU,
    PM_MEASURE_WALL,
    PM_MEASURE_OFF_CPU,
    PM_MEASURE_LOCK,
    PM_MEASURE_ALLOC,
    PM_MEASURE_LIVE,
    PM_MEASURE_NATIVE_MEMORY,
    PM_MEASURE_TRACE,
} pm_measure_kind;

typedef struct {
    const char *event;
    const char *meaning; // a sentence; empty for PM_MEASURE_OTHER
    const char *labels;  // a heading for its label frames
    // The usual names in pprof and OTLP of its weights and of its sampling interval.
    const char *value_type, *period_type;
    pm_measure_kind kind;
    // Its stacks all end in the same few functions, so a weight is booked by role: see role.h.
    bool blames_caller;
    bool counts_idle_threads;
} pm_measure;

// Never null.
const pm_measure *pm_measure_of(const pm_profile_event *event);
// The event whose `value_type` that is; else the type itself.
const char *pm_measure_event_of_type(const char *value_type);
// `cpu` and `cpu-clock` measure the same, and so do `cycles:P` and `cycles:u`.
bool pm_measure_is_same(const pm_profile_event *one, const pm_profile_event *other);

G_END_DECLS
