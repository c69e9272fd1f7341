// Has HotSpot compile hot code again where it was compiled without hints (doc/inlining.md).
#pragma once

#include <jni.h>
#include <stdbool.h>

// Call it on the attach listener's thread, while the agent records and with no lock held. It takes
// up to a few seconds. False when the JVM does not let agents retransform classes.
bool pm_recompile(JavaVM *vm, JNIEnv *jni);
