// One trace of any number of JVMs: their links, their results, and what the user should be told.
// A tracer belongs to one thread at a time.
#pragma once

#include "jvm/link.h"
#include "trace/results.h"

G_BEGIN_DECLS

typedef struct {
    char *const *patterns;
    uint64_t threshold; // nanoseconds; quicker calls are left out
    unsigned flags;     // pm_trace_flag
    bool signatures;    // names have their parameter types
} pm_trace_settings;

typedef struct {
    GStrv patterns;
    GBytes *request;
    bool signatures;
    pm_trace_results *results; // receives each JVM's tally when its link ends
    int listener;              // for a command's JVMs, or -1
    GPtrArray *links;          // pm_agent_link, which it owns
    unsigned served;           // JVMs whose results have been added
    bool failed;               // something went wrong in a JVM, and is in the notes
    GPtrArray *notes;          // that have not been taken
    GHashTable *noted;         // all so far
} pm_tracer;

// The error is one of usage.
pm_tracer *pm_tracer_new(const pm_trace_settings *settings, GError **error);
void pm_tracer_free(pm_tracer *tracer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_tracer, pm_tracer_free)

// Waits for the JVMs of a command. Returns the option for their agents, to be freed.
char *pm_tracer_listen(pm_tracer *tracer, GError **error);
// Asks a running JVM to trace. The caller adds the link to `links`. Any thread may call it.
pm_agent_link *pm_tracer_connect(const pm_tracer *tracer, pm_process *process, GError **error);

// Takes the next message of each JVM, and a new JVM. Waits for up to `milliseconds` until there is
// one, or the descriptor `also`, which may be -1, is readable. Returns whether there was one.
bool pm_tracer_serve(pm_tracer *tracer, int also, int milliseconds);
// Moves the note that a link has received, if any, to the tracer's.
void pm_tracer_collect_note(pm_tracer *tracer, pm_agent_link *link);
// A JVM that has not rewritten its classes yet, or null.
const pm_agent_link *pm_tracer_find_unready(const pm_tracer *tracer);

// Asks the JVMs to restore their classes. Their links end as they are served.
void pm_tracer_stop(pm_tracer *tracer);
// How long that is worth waiting for.
enum { PM_TRACER_RESTORE_SECONDS = 10 };
// Takes the results of the JVMs that are left, without waiting.
void pm_tracer_abandon(pm_tracer *tracer);

// Adds a sentence for the user, unless it has been said before.
void pm_tracer_note(pm_tracer *tracer, const char *format, ...) G_GNUC_PRINTF(2, 3);
// The sentences since the last call. The caller frees them.
GStrv pm_tracer_take_notes(pm_tracer *tracer);

G_END_DECLS
