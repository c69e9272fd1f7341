// A live recording. It samples processes, gets the agent into the JVMs among them, and feeds the
// resolver some way behind the present, so that the JVMs have named their code by then.
//
// It runs on GLib's default main context, to which the caller may add sources of its own.
#pragma once

#include "live/event_choice.h"
#include "resolve/resolver.h"

G_BEGIN_DECLS

// All is borrowed for the recording's life.
typedef struct {
    // What to record: one of these, or the whole host if all three are null.
    const GPtrArray *processes; // pm_process
    char *const *command;
    const char *cgroup;

    pm_event_request events;
    bool recompile;
    char *const *during; // patterns of methods, or null
    uint64_t slower_than;

    uint64_t duration;        // nanoseconds; 0 for no limit
    uint64_t interval;        // nanoseconds of each profile; 0 for one at the end
    const char *save;         // the folder of --save, or null
    const char *command_line; // for the profile's description
    pm_resolve_options resolve;
} pm_live_settings;

typedef struct {
    double seconds;   // since sampling began
    uint64_t samples; // resolved so far
    uint64_t lost;
} pm_live_progress;

typedef struct {
    void *context;
    // Takes over the profile of an interval that began at `start`, in Unix nanoseconds.
    void (*profile)(void *context, pm_profile *profile, int64_t start);
    // A sentence for the user.
    void (*notice)(void *context, const char *text);
    // Comes a few times a second while sampling. May be null.
    void (*progress)(void *context, const pm_live_progress *progress);
} pm_live_listener;

typedef struct pm_live pm_live;

// Checks all that can be known without touching a JVM. From here on the tool catches signals, so
// call it before any thread starts.
pm_live *pm_live_new(const pm_live_settings *settings, const pm_live_listener *listener,
                     GError **error);
// How the kernel samples, in a few words; null when only the agent does.
const char *pm_live_level(const pm_live *live);

// Attaches, samples, and returns after the last profile. The recording ends with its duration, a
// signal, its processes or pm_live_stop. It can fail after it has given profiles.
bool pm_live_run(pm_live *live, GError **error);
// For the listener, and the caller's sources. The last profiles still come.
void pm_live_stop(pm_live *live);
// After the run: the table of the calls that --during chose, or null.
const char *pm_live_calls(const pm_live *live);

// Waits for the command, if it was started, and returns its exit status; else 0.
int pm_live_await_command(pm_live *live);
// Leaves the JVMs as they were, and frees `live`. Fails when an agent could not be stopped.
bool pm_live_end(pm_live *live, GError **error);

G_END_DECLS
