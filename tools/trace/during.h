// `--during`: a stage that passes on only the samples that a thread took inside chosen calls.
//
// It belongs to one thread, except for pm_during_attach. It has no thread of its own: it serves its
// JVMs, without waiting, whenever its source is read. So read that several times a second.
#pragma once

#include "host/process.h"
#include "record/source.h"

G_BEGIN_DECLS

typedef struct pm_during pm_during;

// Chooses the calls of `patterns` that take at least `threshold` nanoseconds. The error is one of
// usage.
pm_during *pm_during_new(char *const *patterns, uint64_t threshold, GError **error);
// The JVMs then restore their classes, as they do when the tool dies.
void pm_during_free(pm_during *during);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_during, pm_during_free)

// The stage around a live source, which it takes over. It borrows `during` and `files`, and asks
// the latter for the ids of threads in containers. Records other than samples all pass.
pm_record_source *pm_during_wrap(pm_during *during, pm_record_source *source, pm_files *files);
// Whether a call is slow shows only this many nanoseconds after it began. Until pm_during_stop,
// keep the horizon at least so far behind the clock.
uint64_t pm_during_delay(const pm_during *during);

// Has a running JVM trace the methods, and waits for that for a bounded time. Fails when it has
// none that can be traced. Any thread may call it, several at once.
bool pm_during_attach(pm_during *during, pm_process *process, GError **error);
// Waits for the JVMs of a command. Returns the option for their agents, to be freed.
char *pm_during_listen(pm_during *during, GError **error);
// Ends the tracing, without waiting. Call it when the sampling ends, and then read on to the end.
void pm_during_stop(pm_during *during);

// Sentences for the user that have come up since the last call. The caller frees them.
GStrv pm_during_take_notes(pm_during *during);
// The options as the user would type them, for the profile's description.
const char *pm_during_describe(const pm_during *during);
// After the source has ended: waits, for a bounded time, until the JVMs have restored their
// classes, and returns the table of the chosen calls, to be freed. Take the notes once more, also
// when it fails because no method was traced.
char *pm_during_finish(pm_during *during, GError **error);

G_END_DECLS
