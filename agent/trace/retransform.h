// Brings loaded classes into line with the patterns in force.
#pragma once

#include "patterns.h"

#include <jvmti.h>

// Retransforms the classes that have a method which `changed` matches, and no others. Call it on a
// Java thread. `others_run` says that other threads may be loading classes. Returns false when the
// JVM refused a class that is in use.
bool pm_retransform(jvmtiEnv *jvmti, JNIEnv *jni, const pm_patterns *changed, bool others_run);
