// The class that rewritten methods call. It is made in memory, is never traced itself, and stays
// for the life of the JVM.
#pragma once

#include <jvmti.h>
#include <stdbool.h>

// Defines the class, unless that has been done. One Java thread at a time may call these two.
bool pm_hooks_define(jvmtiEnv *jvmti, JNIEnv *jni);
// While the hooks are off, as they are at first, compiled code passes them with one test.
void pm_hooks_switch(JNIEnv *jni, bool on);
// Whether code defined by `loader` finds the classes that rewritten code names. Runs the loader.
bool pm_hooks_are_visible(JNIEnv *jni, jobject loader);
