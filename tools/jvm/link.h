// The tool's end of a link with one JVM's agent (perfmap/link.h). A link belongs to one thread at a
// time.
#pragma once

#include "host/process.h"
#include "perfmap/link.h"

G_BEGIN_DECLS

typedef struct {
    int socket; // to poll
    int memory; // -1 until it has come. It cannot shrink, so it is safe to map
    pid_t pid;
    char name[16];
    bool ready, detached;
    char *note;    // the agent's latest phrase for the user, printable; or null. It may be stolen
    char *failure; // the agent's phrase, printable; or null
} pm_agent_link;

// Loads the agent into a running JVM with the option `option_name`, and sends the request. The
// JVM's /tmp holds a socket meanwhile. Blocks for a bounded time.
pm_agent_link *pm_agent_link_attach(pm_process *process, const char *option_name, GBytes *request,
                                    GError **error);

// Listens for the JVMs of a command. Returns a socket, and sets the option for their agents.
int pm_agent_link_listen(const char *option_name, char **agent_option, GError **error);
// Sends the request to a JVM that has connected. Null when there is none, or it is a stranger.
pm_agent_link *pm_agent_link_accept(int listener, GBytes *request);

// The agent ends its job when the link is freed, as it does when the tool dies.
void pm_agent_link_free(pm_agent_link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_agent_link, pm_agent_link_free)

// Takes a message, if one waits. False once the agent has closed its end.
bool pm_agent_link_receive(pm_agent_link *link);
// Asks the agent to end its job and to close its end.
void pm_agent_link_stop(const pm_agent_link *link);

G_END_DECLS
