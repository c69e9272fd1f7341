// Finds the JVMs of a scope by looking at /proc, for the times when the kernel reports nothing:
// before and after sampling, and when only the agent samples.
#pragma once

#include "host/scope.h"
#include "host/snapshot.h"

G_BEGIN_DECLS

typedef struct pm_discovery pm_discovery;

// The visitor gets a synthesised PM_RECORD_FORK for each process, a snapshot of each JVM, and the
// mappings that a JVM gains. The records have no time. `scope` is borrowed.
pm_discovery *pm_discovery_new(const pm_scope *scope, pm_snapshot_visitor visit, void *context);
void pm_discovery_free(pm_discovery *discovery);

// Looks for what is new. Call it a few times a second.
void pm_discovery_poll(pm_discovery *discovery);
// Looks at once at a process that is known to be in the scope.
void pm_discovery_add(pm_discovery *discovery, pid_t pid);

G_END_DECLS
