// Finds the frames that a change of their class would slow down for good.
//
// A frame keeps running the old version of its method, and HotSpot compiles no old version. That is
// harmless in a frame that ends soon, and in a loop that spends its time in the methods it calls.
// A loop that does its own work, and goes on, becomes ten to twenty times slower.
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stddef.h>

// The calls that make a loop harmless.
typedef enum {
    PM_PACED_BY_WAITS, // those that block, or run native code
    PM_PACED_BY_WORK,  // also those that have a loop of their own, or go deep
} pm_pace;

// Sets `found[i]` to a method of `types[i]` that has such a frame, or to null. It watches the
// threads for up to a second. False when memory ran out, and nothing is known.
// Call it on a Java thread, after pm_hotspot_start. `jvmti` needs can_get_bytecodes, and must last.
bool pm_long_frames_find(jvmtiEnv *jvmti, JNIEnv *jni, const jclass *types, size_t count,
                         pm_pace pace, jmethodID *found);
