// `alloc` and `live`, from the JVM's own sampling of allocations.
#pragma once

#include "demand.h"

#include <jvmti.h>

// Starts, changes or stops the sampling. One thread at a time.
void pm_allocations_serve(jvmtiEnv *jvmti, JNIEnv *jni, pm_demand demand);

// The callbacks for ThreadStart and SampledObjectAlloc.
void JNICALL pm_allocations_on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);
void JNICALL pm_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                      jclass type, jlong size);
