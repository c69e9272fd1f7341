// Serves the tools that want events (perfmap/events.h), and the listeners of their static probes.
// Each tool has a thread of the agent, until it hangs up or dies. Any thread may call these.
#pragma once

#include <jni.h>
#include <stdbool.h>

// Option `events_socket=ADDRESS`. From Agent_OnLoad, the sampling waits for pm_sessions_begin.
// Returns false when the tool cannot be served.
bool pm_sessions_connect(JavaVM *vm, const char *address, bool at_launch);
// Call these at VMInit and at VMDeath.
void pm_sessions_begin(JNIEnv *jni);
void pm_sessions_finish(JNIEnv *jni);
// Option `detach`: hangs up on all tools.
void pm_sessions_stop(void);

// Samples for the static probes that someone listens to now. Call it several times a second. It
// never waits for another thread.
void pm_sessions_follow_probes(JNIEnv *jni);
// Stops sampling for them, until the next call of that.
void pm_sessions_leave_probes(JNIEnv *jni);
