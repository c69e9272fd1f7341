// JVMTI's events: each goes to the current recording, if there is one, and to its static probe.
#pragma once

#include <jvmti.h>
#include <stdbool.h>

// Makes the agent's environment, with no event enabled. Null, after a message, on failure.
jvmtiEnv *pm_callbacks_connect(JavaVM *vm, jvmtiEventVMInit on_init, jvmtiEventVMDeath on_death);
// The events about code and the JVM's life, which can be followed from Agent_OnLoad on.
void pm_callbacks_follow_code(jvmtiEnv *jvmti);
// Completes the environment in a live JVM, before pm_hotspot_start.
void pm_callbacks_prepare(jvmtiEnv *jvmti);
// The other events, which need a live JVM and pm_hotspot_start.
void pm_callbacks_follow_program(jvmtiEnv *jvmti);
// Callbacks may still be running when this returns.
void pm_callbacks_stop(jvmtiEnv *jvmti);
