// Starts and stops the agent's work, as options and the JVM's life ask.
#pragma once

#include "perfmap/options.h"

#include <jni.h>
#include <stdbool.h>

// Acts on the options of Agent_OnLoad (`at_launch`) or Agent_OnAttach. Other copies of the library,
// of any release, call this in the first copy, so its signature must never change.
pm_attach_result pm_control(JavaVM *vm, const char *text, bool at_launch);
