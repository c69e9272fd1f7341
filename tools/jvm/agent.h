// Controls the agent in a running JVM.
#pragma once

#include "host/process.h"
#include "perfmap/options.h"

G_BEGIN_DECLS

// The error when a JVM can be reached, but does not allow agents to be loaded.
#define PM_AGENT_REFUSED (pm_agent_refused_quark())
GQuark pm_agent_refused_quark(void);

// Loads the agent with `options`, which may be null; waits for a JVM that is starting, and copies
// the library into a container for as long as that takes. `result` is what the agent returned.
bool pm_agent_load(pm_process *process, const char *options, pm_attach_result *result,
                   GError **error);
// Whether `result` is one of success; else sets an error that explains it.
bool pm_agent_check(const pm_process *process, pm_attach_result result, GError **error);
// Stops the agent. A JVM that never loaded it is left alone, with PM_ATTACH_NOT_RECORDING.
bool pm_agent_detach(pm_process *process, pm_attach_result *result, GError **error);

// Removes the map and the journal of an agent that has stopped, as the JVM's user.
void pm_agent_remove_files(const pm_process *process);

// The use of the agent for a while. Several tools may hold leases on one JVM: if one of them
// started the agent, then the last to finish stops it.
typedef struct pm_lease pm_lease;

// Makes sure that the agent runs. `process` must outlive the lease. With null `options`, an agent
// that the JVM was started with is enough, even when the JVM cannot be reached.
pm_lease *pm_lease_take(pm_process *process, const char *options, GError **error);
// Leaves the JVM and its /tmp as they were before the first lease, also when the JVM has ended.
// Frees the lease, which may be null.
bool pm_lease_end(pm_lease *lease, GError **error);

G_END_DECLS
