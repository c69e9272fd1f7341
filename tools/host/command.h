// Runs the user's command. It keeps the tool's stdin, stdout, stderr and process group.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

G_BEGIN_DECLS

typedef struct pm_command pm_command;

// Makes the process, but holds it before exec, so that sampling can start first. Call it before
// changing resource limits, which the command would inherit.
pm_command *pm_command_hold(char *const *argv, char *const *environment, GError **error);
// Ends a command that was never started; one that runs is left running.
void pm_command_free(pm_command *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_command, pm_command_free)

pid_t pm_command_pid(const pm_command *command);
// Lets it run. Fails when the program cannot be executed.
bool pm_command_start(pm_command *command, GError **error);
// Whether it has ended. Does not block; SIGCHLD tells when to ask.
bool pm_command_has_ended(pm_command *command);
// Waits for its end. Returns its exit status as a shell would: 128 plus the number of a fatal
// signal, 127 for a program that was not found and 126 for one that could not run.
int pm_command_wait(pm_command *command);

G_END_DECLS
