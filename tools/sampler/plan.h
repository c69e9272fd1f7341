// What the settings come to: the events for the recording, and the kernel's events behind them.
#pragma once

#include "sampler/sampler.h"

#include <linux/perf_event.h>

G_BEGIN_DECLS

enum {
    PM_PLAN_NO_EVENT = -1,
    PM_RING_MAX_STACK = 65528, // a sample's size has 16 bits
};

// One event of the kernel. A hybrid CPU has two for one of the recording's.
typedef struct {
    uint32_t event;
    struct perf_event_attr attr; // what to count and how often; nothing of the samples' layout
} pm_planned_counter;

// Read only, once it is made. Indices count from the sampler's first event.
typedef struct {
    pm_recording *recording; // its own, which other threads do not change
    GArray *counters;        // pm_planned_counter
    int timer;               // the event whose samples stand for CPU time
    int wall, off_cpu;       // `wall` shares the samples of `timer`
    uint64_t timer_interval; // in nanoseconds, as is the next
    uint64_t sweep_interval; // the shortest; 0 when no waits are asked for
    bool frame_pointers;
    uint32_t stack_size; // the most that any level is to copy
    // Add it to the kernel's timestamps, which know no time namespace, for CLOCK_MONOTONIC.
    int64_t clock_offset;
} pm_sampling_plan;

// `ability` is that of the rings. Fails for an event that the machine or the user cannot sample.
pm_sampling_plan *pm_sampling_plan_new(const pm_sampler_settings *settings,
                                       const pm_sampler_ability *ability, GError **error);
void pm_sampling_plan_free(pm_sampling_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_sampling_plan, pm_sampling_plan_free)

// Adds the events to `recording`, with the limits of `level`. Returns the index of the first.
uint32_t pm_sampling_plan_publish(const pm_sampling_plan *plan, pm_sampler_level level,
                                  pm_recording *recording);
const char *pm_sampling_plan_name(const pm_sampling_plan *plan, uint32_t event);
// A guess at the samples that a busy CPU gives in a second.
uint64_t pm_sampling_plan_rate(const pm_sampling_plan *plan);

static inline bool pm_attr_is_clock(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

G_END_DECLS
