// The table of running JVMs, for a command that was given none.
#pragma once

// Prints it on stdout.
void pm_list_jvms(void);
