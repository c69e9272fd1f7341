// Large arrays and tables. They ask for no huge pages: a virtual machine hands its free ones back
// to the host, and then they cost several times as much as small ones.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// For a function that only prefetches. Left as a call, GCC finds it has no effect and drops it.
#define PM_PREFETCHER static inline __attribute__((always_inline))

// Zeroed room for a table that is read before it is written, for g_free.
void *pm_memory_new_table(size_t count, size_t size);

// Makes room for the array's next elements, without changing its length.
void pm_array_reserve(GArray *array);

// Adds an element of `size` bytes, left uninitialised, and returns it. The array must have grown
// only through this function, and must not clear its elements.
static inline void *pm_array_extend(GArray *array, size_t size) {
    // Room is made at lengths 0, 1, 2, 4 and so on, for twice as many.
    if (G_UNLIKELY((array->len & (array->len - 1)) == 0)) {
        pm_array_reserve(array);
    }
    return array->data + size * array->len++;
}

G_END_DECLS
