#include "profile/measure.h"

#include "record/event_names.h"

#include <string.h>

static const pm_measure measures[] = {
    [PM_MEASURE_OTHER] = {PM_MEASURE_OTHER, "", "", "Labels"},
    [PM_MEASURE_CPU] = {PM_MEASURE_CPU, "cpu", "Where threads were running on a processor.",
                        "Labels", "cpu", "cpu"},
    [PM_MEASURE_WALL] = {PM_MEASURE_WALL, "wall",
                         "Where threads spent their time, running or waiting.", "States", "wall",
                         "wall", .blames_caller = true, .counts_idle_threads = true},
    [PM_MEASURE_OFF_CPU] = {PM_MEASURE_OFF_CPU, "off-cpu",
                            "Where threads were waiting, and for how long.", "States", "off_cpu",
                            NULL, .blames_caller = true, .counts_idle_threads = true},
    [PM_MEASURE_LOCK] = {PM_MEASURE_LOCK, "lock",
                         "Where threads waited for a lock that another thread held.", "Locks",
                         "delay", "delay", .blames_caller = true},
    [PM_MEASURE_ALLOC] = {PM_MEASURE_ALLOC, "alloc", "Where Java objects were allocated.",
                          "Classes", "alloc_space", "space", .blames_caller = true},
    [PM_MEASURE_LIVE] = {PM_MEASURE_LIVE, "live",
                         "Where the Java objects that outlived a collection were allocated.",
                         "Classes", "inuse_space", "space", .blames_caller = true},
    [PM_MEASURE_NATIVE_MEMORY] = {PM_MEASURE_NATIVE_MEMORY, "native-memory",
                                  "Where the native memory that was not freed was allocated.",
                                  "Labels", "native_inuse_space", "space", .blames_caller = true},
    [PM_MEASURE_TRACE] = {PM_MEASURE_TRACE, "trace",
                          "How long the traced calls took, by their callers.", "Labels", "trace"},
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

bool pm_measure_is_same(const pm_profile_event *one, const pm_profile_event *other) {
    const pm_measure *measure = pm_measure_of(one);
    if (measure->kind == PM_MEASURE_OTHER) {
        return pm_event_is_same(one->name, other->name);
    }
    return measure == pm_measure_of(other);
}
