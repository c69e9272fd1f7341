// Where the Java heap is.
#pragma once

#include <stdint.h>

typedef struct {
    uintptr_t start, size;
} pm_address_range;

// The addresses that are reserved for it. Empty when they are not known. Needs a live JVM.
pm_address_range pm_hotspot_heap_range(void);
