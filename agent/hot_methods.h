// Finds the methods that a JVM is busy with, from a second of looks at its threads.
#pragma once

#include "table.h"

#include <jvmti.h>

// Maps each jmethodID that was near the top of a running thread to how often, as an integer. Call
// it on a Java thread.
void pm_hot_methods_find(jvmtiEnv *jvmti, JNIEnv *jni, pm_pointer_table *hot);
