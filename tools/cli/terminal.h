// Everything that the commands say on stderr. Text is shown without control characters.
#pragma once

#include <glib.h>

// Prints "perfmap: " and a line.
void pm_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
// Prints the error and returns its exit status: 2 for wrong usage, else 1.
int pm_say_error(const GError *error);
// On a terminal, replaces the status line. The next pm_say or pm_status_clear removes it.
void pm_status(const char *format, ...) G_GNUC_PRINTF(1, 2);
void pm_status_clear(void);
// The status line for reading an input, once that has taken a noticeable time.
void pm_status_reading(double share);
