// The tool's end of the connection with one JVM's agent (perfmap/trace.h).
#pragma once

#include "host/process.h"
#include "trace/results.h"

G_BEGIN_DECLS

// The request for `patterns`. The error is one of usage.
GBytes *pm_trace_request_new(char *const *patterns, uint64_t threshold, bool wants_callers,
                             GError **error);

typedef struct {
    int socket; // to poll
    int tally;  // -1 until it has come
    pid_t pid;
    char name[16];
    int64_t start; // g_get_monotonic_time when the counting started
    bool ready, detached;
    char *failure; // the agent's phrase, printable; or null
} pm_trace_link;

// Loads the agent into a running JVM and sends the request. Its /tmp holds a socket meanwhile.
pm_trace_link *pm_trace_link_attach(pm_process *process, GBytes *request, GError **error);

// Listens for the JVMs of a command. Returns a socket and sets the option for their agents.
int pm_trace_link_listen(char **agent_option, GError **error);
// Sends the request to a JVM that has connected. Null when there is none, or it is a stranger.
pm_trace_link *pm_trace_link_accept(int listener, GBytes *request);

// The agent restores the classes when the link is freed, as it does when the tool dies.
void pm_trace_link_free(pm_trace_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_trace_link, pm_trace_link_free)

// Takes a message, if one waits. False once the agent has closed its end.
bool pm_trace_link_receive(pm_trace_link *link);
// Asks the agent to restore the classes and to close its end.
void pm_trace_link_stop(const pm_trace_link *link);
// Adds the tally as it is now, if there is one. `epoch` is the trace's start, as `start` counts.
bool pm_trace_link_read(const pm_trace_link *link, int64_t epoch, pm_trace_results *results,
                        GError **error);

G_END_DECLS
