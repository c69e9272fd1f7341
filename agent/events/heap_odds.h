// How likely the JVM's sampler of allocations was to report an object, and so what a report stands
// for. It draws the gaps between sampled bytes from an exponential distribution, for each thread,
// and reports an object once however many of its bytes were drawn (threadHeapSampler.cpp).
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

// Call it before the others, on one Java thread at a time. False when that fails.
bool pm_heap_odds_init(JNIEnv *jni);
// Sets the JVM's mean gap for samples that are wanted `interval` bytes apart. It may be finer.
void pm_heap_odds_set_interval(jvmtiEnv *jvmti, uint64_t interval);
// Gives the JVM its default again.
void pm_heap_odds_reset(jvmtiEnv *jvmti);

// Call these on the thread itself: when it starts, and for each report. The result is in bytes.
void pm_heap_odds_start_thread(void);
uint64_t pm_heap_odds_weigh(JNIEnv *jni, jthread thread, uint64_t size);
