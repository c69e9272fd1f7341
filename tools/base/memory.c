#include "base/memory.h"

#include <string.h>

enum { FIRST_ROOM = 32 };

// Not g_malloc0: probing reads before it writes, which would fault each fresh page twice.
void *pm_memory_new_table(size_t count, size_t size) {
    void *table = g_malloc_n(count, size);
    explicit_bzero(table, count * size);
    return table;
}

void pm_array_reserve(GArray *array) {
    guint length = array->len;
    // A GArray keeps its allocation when it shrinks, and has no other way to reserve room.
    g_array_set_size(array, MAX(length * 2, FIRST_ROOM));
    array->len = length;
}
