// What the tools and the listeners of static probes want of one kind of sampling, all together.
#pragma once

#include "perfmap/events.h"

#include <stdbool.h>

typedef struct {
    unsigned events;   // pm_agent_event, for tools
    bool probed;       // someone listens to the static probe
    uint64_t interval; // the finest that anyone has asked for, defaults included
    bool by_default;   // no tool has asked for an interval
} pm_demand;

static inline bool pm_demand_exists(pm_demand demand) {
    return demand.events != 0 || demand.probed;
}

// What a sampler's `poll` returns when it has nothing to do. Else it gives the time of its next
// work.
#define PM_NEVER UINT64_MAX
