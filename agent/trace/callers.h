// The threads and stacks of traced calls.
#pragma once

#include "tally.h"

#include <jvmti.h>

// Call it once, before any other, on a Java thread.
void pm_callers_init(jvmtiEnv *environment, JNIEnv *jni);
// The calling thread, as pm_spans names it. Only inside a hook.
uint64_t pm_callers_thread_id(JNIEnv *jni);
// Adds the stack of the hook that is running on this thread to the tally. It may run Java code.
void pm_callers_record(JNIEnv *jni, pm_tally_call *call);
