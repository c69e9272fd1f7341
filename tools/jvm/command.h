// Runs the user's command so that every JVM that it starts loads the agent.
#pragma once

#include "host/command.h"

G_BEGIN_DECLS

// As pm_command_hold, with the agent added to the tool's own JAVA_TOOL_OPTIONS. `agent_options` may
// be null.
pm_command *pm_command_new(char *const *argv, const char *agent_options, GError **error);

G_END_DECLS
