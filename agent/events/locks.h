// `lock`: the time that threads wait for monitors, and that threads of Linux wait for the locks of
// java.util.concurrent. A virtual thread that waits for one of those is in unmounted.h.
#pragma once

#include "demand.h"

#include <jvmti.h>

// Starts, changes or stops the sampling. One thread at a time.
void pm_locks_serve(jvmtiEnv *jvmti, JNIEnv *jni, pm_demand demand);

// The signature of the lock of java.util.concurrent that the class with this signature is, or is a
// part of. Null for any other class, such as a condition, a queue or a future.
const char *pm_locks_type_of_part(const char *signature);

// The callbacks for MonitorContendedEnter and MonitorContendedEntered.
void JNICALL pm_locks_on_enter(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
void JNICALL pm_locks_on_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);
