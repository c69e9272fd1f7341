// HotSpot's Methods, by their jmethodID. The rules of hotspot.h hold here too.
#pragma once

#include "hotspot/hotspot.h"

// The address of the Method that `id` stands for now, or 0. It is quick enough for each frame of a
// stack. The id's class must stay loaded meanwhile, as it does while a frame of it exists.
uint64_t pm_hotspot_method_of(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id);
