// HotSpot's Methods, and what changing their classes does. The rules of hotspot.h hold here too.
#pragma once

#include "hotspot/hotspot.h"

// The address of the Method that `id` stands for now, or 0. It is quick enough for each frame of a
// stack. The id's class must stay loaded meanwhile, as it does while a frame of it exists.
uint64_t pm_hotspot_method_of(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id);

// Whether HotSpot's counters show that calls of a method have ended, given the number of frames
// that run it now. False when that is unknown.
bool pm_hotspot_method_has_returned(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, unsigned frames);

// The first time that an agent changes a class, HotSpot discards all compiled code, unless it has
// been recording what that code depends on. It does from then on, and from the start if an agent
// could change classes then. Whether that may still happen; and the call which says that it cannot.
bool pm_hotspot_may_discard_all_code(void);
void pm_hotspot_note_dependencies_recorded(void);

// The JVM's limit on Metaspace in bytes; huge when it has none, or that is unknown.
uint64_t pm_hotspot_metaspace_limit(void);
