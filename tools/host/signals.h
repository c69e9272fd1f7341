// Turns Ctrl-C and its kin into something to poll for, so that a command can finish its result and
// clean up.
#pragma once

#include "host/command.h"

G_BEGIN_DECLS

// Blocks SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGCHLD, and ignores SIGPIPE. Call it once, before
// any thread starts. Returns a descriptor that is readable while one is pending, and stays open
// until the tool exits.
int pm_signals_catch(void);
// For a child, after its fork: undoes that, if it was done.
void pm_signals_restore(void);
// Takes the pending signals, and tells whether one asks the tool to stop. A signal that was sent
// to the tool alone, not by the terminal, is passed on to `command`, which may be null.
bool pm_signals_take(int signals, pm_command *command);

G_END_DECLS
