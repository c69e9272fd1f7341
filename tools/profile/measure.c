#include "profile/measure.h"

#include "record/event_names.h"

#include <string.h>

// In the order of their kinds.
static const pm_measure measures[] = {
    {"", "", "Labels", .kind = PM_MEASURE_OTHER},
    {"cpu", "Where threads were running on a processor.", "Labels", "cpu", "cpu",
     .kind = PM_MEASURE_CPU},
    {"wall", "Where threads spent their time, running or waiting.", "States", "wall", "wall",
     .kind = PM_MEASURE_WALL, .blames_caller = true, .counts_idle_threads = true},
    {"off-cpu", "Where threads were waiting, and for how long.", "States", "off_cpu", NULL,
     .kind = PM_MEASURE_OFF_CPU, .blames_caller = true, .counts_idle_threads = true},
    {"lock", "Where threads waited for a lock that another thread held.", "Locks", "delay", "delay",
     .kind = PM_MEASURE_LOCK, .blames_caller = true},
    {"alloc", "Where Java objects were allocated.", "Classes", "alloc_space", "space",
     .kind = PM_MEASURE_ALLOC, .blames_caller = true},
    {"live", "Where the Java objects that outlived a collection were allocated.", "Classes",
     "inuse_space", "space", .kind = PM_MEASURE_LIVE, .blames_caller = true},
    {"native-memory", "Where the native memory that was not freed was allocated.", "Labels",
     "native_inuse_space", "space", .kind = PM_MEASURE_NATIVE_MEMORY, .blames_caller = true},
    {"trace", "How long the traced calls took, by their callers.", "Labels", "trace",
     .kind = PM_MEASURE_TRACE},
};

const pm_measure *pm_measure_of(const pm_profile_event *event) {
    if (pm_event_is_same(event->name, "cpu-clock") || pm_event_is_same(event->name, "task-clock")) {
        return &measures[PM_MEASURE_CPU];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        if (strcmp(event->name, measures[i].event) == 0) {
            return &measures[i];
        }
    }
    return &measures[PM_MEASURE_OTHER];
}

const char *pm_measure_event_of_type(const char *value_type) {
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        if (g_strcmp0(value_type, measures[i].value_type) == 0) {
            return measures[i].event;
        }
    }
    return value_type;
}

bool pm_measure_is_same(const pm_profile_event *one, const pm_profile_event *other) {
    const pm_measure *measure = pm_measure_of(one);
    if (measure->kind == PM_MEASURE_OTHER) {
        return pm_event_is_same(one->name, other->name);
    }
    return measure == pm_measure_of(other);
}
