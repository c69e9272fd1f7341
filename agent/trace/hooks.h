// The class that rewritten methods call. Its one method is native, so it cannot be traced
// itself, and it is made in memory. It stays for the life of the JVM.
#pragma once

#include <jvmti.h>
#include <stdbool.h>

// Defines the class, unless that has been done. One Java thread at a time may call it.
bool pm_hooks_define(jvmtiEnv *jvmti, JNIEnv *jni);
// Whether code defined by `loader` finds the classes that rewritten code names. Runs the loader.
bool pm_hooks_are_visible(JNIEnv *jni, jobject loader);
