// What users see of the agent's events: their names and units, and why a JVM lacks one.
#pragma once

#include "perfmap/events.h"
#include "record/record.h"

G_BEGIN_DECLS

// The index of an event in the recording, to which it is added if it has none of that name.
uint32_t pm_agent_event_register(pm_agent_event event, const pm_events_request *request,
                                 pm_recording *recording);

// The events that a JVM with this lack does not have at all. A lack without any only narrows one.
unsigned pm_event_lack_rules_out(pm_event_lack lack);
// A sentence that names the cause and the remedy, to be freed.
char *pm_event_lack_explain(pm_event_lack lack, pid_t pid);

G_END_DECLS
