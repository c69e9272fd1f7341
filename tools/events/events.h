// The events that the agent samples, from any number of JVMs, as one source of records.
//
// Samples carry the tool's view of process and thread ids. Thread names and mappings come from the
// sampler, or from /proc. Without a sampler, `native-memory` also gives the mappings of libraries
// as they are loaded.
#pragma once

#include "host/process.h"
#include "perfmap/events.h"
#include "record/source.h"

G_BEGIN_DECLS

// The event that `-e` calls `name`, or 0.
pm_agent_event pm_agent_event_named(const char *name);

typedef struct {
    unsigned events;   // pm_agent_event
    unsigned optional; // those of them that a JVM may lack, at the price of a note
    uint64_t interval; // as in pm_events_request
} pm_events_settings;

// Belongs to one thread, except for pm_events_attach. A thread of its own empties the JVMs' rings.
typedef struct pm_events pm_events;

// Adds the events to `recording`, which is borrowed, but shares those that it has by that name: so
// make the sampler first.
pm_events *pm_events_new(pm_recording *recording, const pm_events_settings *settings);
// Freeing the source frees `events`, and the agents then stop, as they do when the tool dies.
// Its `next` fails when a JVM of the command lacks an event which is not optional.
pm_record_source *pm_events_source(pm_events *events);

// Starts the events in a running JVM whose agent is recording. It waits for the JVM, for a bounded
// time. Any thread may call it, several at once.
bool pm_events_attach(pm_events *events, pm_process *process, GError **error);
// Waits for the JVMs of a command. Returns the option for their agents, to be freed.
char *pm_events_listen(pm_events *events, GError **error);
// The next JVM of the command that has started since the last call, opened while it had to wait for
// that; or null. The caller frees it.
pm_process *pm_events_take_started(pm_events *events);

// `live` and `native-memory` are known only in hindsight. Once the source has been read up to the
// end of an interval, this has it give the samples of the memory that was still held then, so read
// on to the same horizon. They come late, with the times of their allocations. The same happens
// when a JVM exits.
void pm_events_end_interval(pm_events *events, uint64_t time);
// Stops the agents, and waits briefly for their last words. The source answers PM_READ_END after
// its last record.
void pm_events_stop(pm_events *events);
// Sentences for the profile's notes that have come up since the last call. The caller frees them.
GStrv pm_events_take_notes(pm_events *events);

G_END_DECLS
