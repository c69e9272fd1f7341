// The course of one `perfmap trace`: its JVMs, and the waiting for its end.
#pragma once

#include "jvm/command.h"
#include "trace/results.h"

typedef struct {
    GBytes *request;
    pm_trace_results *results; // receives each JVM's tally when its link ends
    pm_command *command;       // or null
    int listener;              // for the command's JVMs, or -1
    int signals;
    GPtrArray *links; // pm_agent_link
    int64_t start;    // g_get_monotonic_time when it began to run
    unsigned served;  // JVMs whose results have been added
    bool interrupted;
    bool failed; // something went wrong in a JVM, and has been said
} pm_trace_session;

// Takes the request, results and command. Catches signals from here on.
pm_trace_session *pm_trace_session_new(GBytes *request, pm_trace_results *results,
                                       pm_command *command, int listener);
void pm_trace_session_free(pm_trace_session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_trace_session, pm_trace_session_free)

// Waits until each JVM has rewritten its classes or has gone, or the user interrupts.
void pm_trace_session_await_ready(pm_trace_session *session);
// Waits until the user interrupts, the targets end, or `nanoseconds` have passed unless that is 0.
void pm_trace_session_run(pm_trace_session *session, uint64_t nanoseconds);
// Has the JVMs restore their classes, and takes their results.
void pm_trace_session_stop(pm_trace_session *session);
// Waits for the command, passing signals on, and returns its exit status.
int pm_trace_session_await_command(pm_trace_session *session);
