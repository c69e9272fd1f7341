// Times Unsafe.park, for which JVMTI has no event, by binding that native method to the agent.
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

// Runs on a thread that has parked since `start`, before it returns to Java.
typedef void pm_park_observer(JNIEnv *jni, uint64_t start);

// Starts the timing, or with null stops it. A park that has begun may still be observed. Returns
// whether parks are timed now. One Java thread at a time.
bool pm_parks_observe(jvmtiEnv *jvmti, JNIEnv *jni, pm_park_observer *observer);
