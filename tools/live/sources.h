// All that samples in a live recording, as one source: the kernel's sampler and the agents' events,
// behind the filter of --during.
#pragma once

#include "live/event_choice.h"
#include "profile/profile.h"
#include "trace/during.h"

G_BEGIN_DECLS

typedef struct {
    pm_recording *recording;
    // Each of these three is null when the recording does without it.
    pm_sampler *sampler;
    pm_events *events;
    pm_during *during;
    pm_record_source *merged; // null until pm_sources_start
    char *omission;           // which events of `all` the kernel refuses, and why; or null
} pm_sources;

// Checks the events and the user's rights, and touches no process. Takes over `during`, which may
// be null.
pm_sources *pm_sources_new(const pm_event_choice *choice, const pm_scope *scope, pm_during *during,
                           GError **error);
void pm_sources_free(pm_sources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_sources, pm_sources_free)

// Refuses a name for --event, which may be null, that none of the events has.
bool pm_sources_check_event(const pm_sources *sources, const char *name, GError **error);
// Waits for the JVMs of a command. Returns the options for their agents, which may be "".
char *pm_sources_listen(pm_sources *sources, GError **error);
// Returns the CLOCK_MONOTONIC time from which it samples, or 0. `files` is borrowed.
uint64_t pm_sources_start(pm_sources *sources, const pm_scope *scope, pm_files *files,
                          GError **error);
// Ends an interval now, and returns that time.
uint64_t pm_sources_cut(pm_sources *sources);
// Ends the sampling, likewise.
uint64_t pm_sources_stop(pm_sources *sources);
// Adds what the sources have had to say since the last call, and how they sample.
void pm_sources_annotate(pm_sources *sources, pm_profile *profile);

G_END_DECLS
