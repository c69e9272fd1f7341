// Where the Java heap is, and how much of it a thread has allocated.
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
// The bytes that `thread`, the calling platform thread, has allocated so far. The answer can be
// wrong if a collection runs meanwhile.
uint64_t pm_hotspot_allocated_bytes(JNIEnv *jni, jthread thread);
