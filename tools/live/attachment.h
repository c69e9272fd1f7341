// What a live recording does to one JVM: it waits until the JVM has started, gets the agent into
// it, and in the end leaves it as it was. Each JVM has a thread for that, so one that hangs holds
// up no other. The functions here belong to the recording's thread, and only pm_attachment_free
// waits.
#pragma once

#include "events/events.h"
#include "trace/during.h"

G_BEGIN_DECLS

// The same for all JVMs of a recording. It must outlive their attachments.
typedef struct {
    bool no_attach;     // only look at the JVM
    bool inherited;     // a JVM that starts with the agent has its options from the tool
    pm_events *events;  // to start in the JVM, or null
    bool events_needed; // a JVM without them is a failure
    pm_during *during;  // likewise, and always needed
    bool recompile;
    GAsyncQueue *notices; // receives sentences for the user
    GSource *wake;        // is made ready when an attachment settles or finishes
} pm_attachment_plan;

typedef struct pm_attachment pm_attachment;

// Takes over `process`. A JVM that is `required` fails where another only gives a notice.
pm_attachment *pm_attachment_new(const pm_attachment_plan *plan, pm_process *process,
                                 bool required);
// Has the thread undo its work.
void pm_attachment_end(pm_attachment *attachment);
bool pm_attachment_has_finished(pm_attachment *attachment);
// Ends it, waits for the thread, and frees it. Fails when the agent could not be stopped.
bool pm_attachment_free(pm_attachment *attachment, GError **error);

// Whether the JVM has been attached or given up.
bool pm_attachment_has_settled(pm_attachment *attachment);
// False when a required JVM was given up.
bool pm_attachment_check(pm_attachment *attachment, GError **error);
// The JVM's main class or jar, once; else null. The caller frees it.
char *pm_attachment_take_program(pm_attachment *attachment);

// The CLOCK_MONOTONIC time up to which the JVM's samples need not wait for their names. It is never
// far behind `now`, whatever the JVM does.
uint64_t pm_attachment_named_until(pm_attachment *attachment, uint64_t now);
// Sampling has stopped: asks for the names up to now.
void pm_attachment_catch_up(pm_attachment *attachment);

// For a JVM that refuses agents: the descriptor that stands for its map, which stays the
// attachment's; else -1.
int pm_attachment_map(pm_attachment *attachment);

G_END_DECLS
