// Follows sampled objects through collections, for `live`, and tells the tools which have survived
// one and which are gone. Call these on a Java thread.
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct pm_survivor pm_survivor;

// Starts or stops. One thread at a time.
void pm_survivors_follow(JNIEnv *jni, bool wanted);

// Null when the object is not to be followed. When many are followed already, fewer are chosen and
// `weight` grows. `interval` is that of the sampling.
pm_survivor *pm_survivor_new(JNIEnv *jni, jobject object, uint64_t *weight, uint64_t interval);
uint64_t pm_survivor_id(const pm_survivor *survivor);
// Takes it over. Send its sample first.
void pm_survivors_add(JNIEnv *jni, pm_survivor *survivor);

// Looks at the objects, if that is due or this is the `last` chance. Returns when it is next due.
// One thread at a time.
uint64_t pm_survivors_poll(JNIEnv *jni, bool last);
