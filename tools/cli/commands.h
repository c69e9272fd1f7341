// The commands. Each takes its own name as argv[0] and returns the exit status.
#pragma once

#include <glib.h>
#include <stdbool.h>

int pm_command_resolve(int argc, char **argv);
int pm_command_record(int argc, char **argv);
int pm_command_attach(int argc, char **argv);
int pm_command_detach(int argc, char **argv);
int pm_command_top(int argc, char **argv);
int pm_command_diff(int argc, char **argv);
int pm_command_trace(int argc, char **argv);
int pm_command_doctor(int argc, char **argv);
