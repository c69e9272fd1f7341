#include "events/kinds.h"

#include "events/events.h"
#include "events/message.h"

static const struct {
    const char *name;
    pm_agent_event event;
    pm_period_unit unit;
} kinds[PM_AGENT_EVENT_COUNT] = {
    {"alloc", PM_AGENT_ALLOC, PM_PERIOD_BYTES},
    {"live", PM_AGENT_LIVE, PM_PERIOD_BYTES},
    {"lock", PM_AGENT_LOCK, PM_PERIOD_NANOSECONDS},
    {"native-memory", PM_AGENT_NATIVE_MEMORY, PM_PERIOD_BYTES},
    {"wall", PM_AGENT_WALL, PM_PERIOD_NANOSECONDS},
    {"off-cpu", PM_AGENT_OFF_CPU, PM_PERIOD_NANOSECONDS},
};

pm_agent_event pm_agent_event_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0) {
            return kinds[i].event;
        }
    }
    return 0;
}

uint32_t pm_agent_event_register(pm_agent_event event, const pm_events_request *request,
                                 pm_recording *recording) {
    for (guint i = 0; i < recording->events->len; i++) {
        const pm_event *known = g_ptr_array_index(recording->events, i);
        if (pm_agent_event_named(known->name) == event) {
            return i;
        }
    }
    size_t kind = 0;
    while (kinds[kind].event != event) {
        kind++;
    }
    pm_event added = {.name = (char *)kinds[kind].name,
                      .unit = kinds[kind].unit,
                      .weighted = true,
                      .elapsed = kinds[kind].unit == PM_PERIOD_NANOSECONDS,
                      .interval = pm_events_request_interval(request, event),
                      .monotonic = true,
                      .has_chains = true,
                      .max_stack = PM_EVENTS_MAX_CALLS};
    if (event == PM_AGENT_NATIVE_MEMORY) {
        added.regs_mask = pm_message_register_mask();
        added.stack_size = PM_EVENTS_MAX_COPY;
    }
    return pm_recording_add_event(recording, &added);
}

unsigned pm_event_lack_rules_out(pm_event_lack lack) {
    switch (lack) {
    case PM_LACKS_HEAP_SAMPLING:
    case PM_LACKS_HEAP_SAMPLER:
        return PM_AGENT_ALLOC | PM_AGENT_LIVE;
    case PM_LACKS_MONITORS:
        return PM_AGENT_LOCK;
    case PM_LACKS_INTERCEPTION:
        return PM_AGENT_NATIVE_MEMORY;
    default:
        return 0;
    }
}

char *pm_event_lack_explain(pm_event_lack lack, pid_t pid) {
    switch (lack) {
    case PM_LACKS_HEAP_SAMPLING:
        return g_strdup_printf("JVM %d cannot sample allocations: the events alloc and live need "
                               "JDK 11 or later",
                               pid);
    case PM_LACKS_HEAP_SAMPLER:
        return g_strdup_printf("another profiler is sampling the allocations of JVM %d, and a JVM "
                               "allows only one: the events alloc and live need it to be unloaded",
                               pid);
    case PM_LACKS_MONITORS:
        return g_strdup_printf("JVM %d does not report its monitors, which the event lock needs",
                               pid);
    case PM_LACKS_PARKS:
        return g_strdup_printf("JVM %d parks threads in an unknown way, so the event lock shows "
                               "only its monitors",
                               pid);
    case PM_LACKS_INTERCEPTION:
        return g_strdup_printf("the calls of malloc in JVM %d cannot be intercepted, which the "
                               "event native-memory needs; another profiler may have done so",
                               pid);
    case PM_LACKS_VIRTUAL_THREADS:
        return g_strdup_printf("JVM %d does not list all of its virtual threads, so some of their "
                               "waits are missing; run it without -Djdk.trackAllThreads=false",
                               pid);
    default:
        return g_strdup_printf("JVM %d lacks a part of the events", pid);
    }
}
