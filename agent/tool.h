// The agent's end of a link with the tool (perfmap/link.h). Any thread may call these.
#pragma once

#include "perfmap/link.h"

#include <stdbool.h>

// Returns a socket, or -1 with the cause in errno.
int pm_tool_connect(const char *address);
// Waits a bounded time for the request. Returns its size, or 0 when none came.
size_t pm_tool_receive(int tool, void *request, size_t capacity);
// `fd` is -1 for none. A tool that is gone or does not read holds nothing up.
void pm_tool_send(int tool, pm_link_message kind, const char *text, int fd);
// Returns when the tool has stopped writing or has died, or the socket has been shut down.
void pm_tool_await_end(int tool);

// Starts a detached thread to serve a tool, with a stack that is large enough to enter Java.
bool pm_tool_start_thread(void *(*serve)(void *), void *argument);

// Maps `size` zeroed bytes to share with the tool, under a name for /proc/PID/maps. Returns their
// descriptor, or -1 with the cause in errno. The caller closes and unmaps them.
int pm_tool_make_memory(const char *name, size_t size, void **memory);
