// What native methods are bound to.
#pragma once

#include <jvmti.h>

// The C function of a native method that has been bound; null when it is not known.
void *pm_hotspot_native_function(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID method);
