// HotSpot's attach protocol: one command to a running JVM, and its answer. Threads may attach to
// JVMs side by side, each with a pm_process of its own.
#pragma once

#include "jvm/jvm.h"

G_BEGIN_DECLS

enum { PM_ATTACH_ARGUMENTS = 3, PM_ATTACH_MAX_ARGUMENT = 1024 };

// Waits, for a bounded time, until the JVM in `process` has started. Errors give the remedy.
pm_jvm *pm_attach_await(pm_process *process, GError **error);
// Whether a JVM that has started can be reached, told without disturbing it.
bool pm_attach_check(const pm_process *process, const pm_jvm *jvm, GError **error);

// Runs a command in a JVM that has started. Unused arguments are null. Returns the JVM's answer
// without its first line, which goes to `status`, or null when there is none within a bounded time.
// No signal is sent unless the JVM is known to survive it.
char *pm_attach_run(pm_process *process, const pm_jvm *jvm, const char *command,
                    const char *const arguments[PM_ATTACH_ARGUMENTS], int *status, GError **error);

G_END_DECLS
