// A link between the tool and an agent, over which the agent does one job for the tool.
//
// The tool listens on a SOCK_SEQPACKET socket and names it in an option of the agent: a path, or
// `@` and an abstract name. The agent connects and reads one request. It answers with sealed memory
// without a name, in which it keeps its results. So they outlive a JVM that is killed, and no file
// is left behind. The job lasts until the tool stops writing, which the kernel also reports when
// the tool dies. The agent then undoes what it did and closes its end.
//
// Both sides run on one machine, so numbers are in its byte order.
#pragma once

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

// The first byte of a message from the agent.
typedef enum {
    PM_LINK_MEMORY = 'T',   // comes with the memory's descriptor
    PM_LINK_READY = 'R',    // the job has begun
    PM_LINK_NOTE = 'N',     // a phrase for the user follows
    PM_LINK_DETACHED = 'D', // the agent was detached, which ends the job
    PM_LINK_FAILED = 'F',   // a phrase follows
} pm_link_message;

// Fills in the socket address that `name` stands for. Returns its size, or 0 when it is too long.
static inline socklen_t pm_link_address(const char *name, struct sockaddr_un *address) {
    size_t size = strlen(name);
    if (size >= sizeof address->sun_path) {
        return 0;
    }
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, name, size + 1);
    if (name[0] == '@') {
        address->sun_path[0] = '\0';
    }
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}
