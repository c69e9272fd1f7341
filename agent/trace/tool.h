// The connection to `perfmap trace` (perfmap/trace.h).
#pragma once

#include "patterns.h"
#include "perfmap/trace.h"

// Returns a socket, or -1 with the cause in errno.
int pm_tool_connect(const char *address);
// Waits a bounded time for the request. Returns null, or a phrase that says what is wrong with it.
const char *pm_tool_read_request(int tool, pm_trace_request *request, pm_patterns *patterns);
// `fd` is -1 for none. A tool that is gone or does not read holds nothing up.
void pm_tool_send(int tool, pm_trace_message kind, const char *text, int fd);
// Returns when the tool has stopped writing or has died, or the socket has been shut down.
void pm_tool_await_end(int tool);
