// Arguments that the commands for running processes share.
#pragma once

#include "host/process.h"

// A context whose help shows `parameters` and `summary`. `entries` may be null.
GOptionContext *pm_arguments_context(const char *parameters, const char *summary,
                                     const GOptionEntry *entries);
// Parses the options, and leaves at most `most` other arguments after argv[0].
// Every error is one of usage.
bool pm_arguments_parse(GOptionContext *context, int *argc, char ***argv, int most, GError **error);
// Opens the process that a PID argument names.
pm_process *pm_arguments_process(const char *pid, GError **error);
// Opens the processes of a repeatable -p, each value a list with commas, without duplicates.
GPtrArray *pm_arguments_processes(char *const *values, GError **error);
// Cuts the arguments off at the first `--`, and returns those after it; null when there is none.
char **pm_arguments_take_command(int *argc, char **argv);
