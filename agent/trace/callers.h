// The stacks of traced calls.
#pragma once

#include "tally.h"

#include <jvmti.h>

// Call it once, before any other, on a Java thread.
void pm_callers_init(jvmtiEnv *environment, JNIEnv *jni);
// Adds the stack of the hook that is running on this thread to the tally. It may run Java code.
void pm_callers_record(JNIEnv *jni, pm_tally_call *call);
