// Where the Java heap is, how much of it a thread has allocated, and what has left it.
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t start, size;
} pm_address_range;

// The addresses that are reserved for it. Empty when they are not known. Needs a live JVM.
pm_address_range pm_hotspot_heap_range(void);

// Whether the next function works on this JVM. Call it first, and not from two threads at once.
bool pm_hotspot_heap_init(JNIEnv *jni);

typedef struct {
    uint64_t allocated; // bytes so far
    uint64_t room;      // what is left of the thread's buffer
} pm_thread_allocation;

// `thread` is the calling platform thread. All zero when that is not known.
pm_thread_allocation pm_hotspot_thread_allocation(JNIEnv *jni, jthread thread);

// Whether a collection has cleared a weak global reference, found out without touching its object.
// For releases before 21 only: later, ZGC has nulls that are not zero.
bool pm_hotspot_weak_is_cleared(jweak reference);
