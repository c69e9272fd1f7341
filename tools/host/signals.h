// Turns Ctrl-C and its kin into something to poll for, so that a command can finish its result and
// clean up.
#pragma once

#include "host/command.h"

// Blocks SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGCHLD, and ignores SIGPIPE. Call it after
// pm_command_hold and before any thread starts. Returns a descriptor that is readable while one is
// pending, and stays open until the tool exits.
int pm_signals_catch(void);
// Takes the pending signals, and tells whether one asks the tool to stop. A signal that was sent
// to the tool alone, not by the terminal, is passed on to `command`, which may be null.
bool pm_signals_take(int signals, pm_command *command);
