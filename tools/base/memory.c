#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    FIRST_ROOM = 32,
    // Past the first size an array gets the second at once. Untouched pages cost nothing,
    // and moving the array would break up its huge pages.
    LARGE_ARRAY = 1 << 20,
    LARGE_ROOM = 32 << 20,
    HUGE_HEAP = 64 << 20,
};

void pm_memory_advise_huge(void *block, size_t size) {
    if (size >= HUGE_PAGE) {
        size_t lead = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
    }
}

// All threads are served from one area, which grows at once by more than most runs need.
void pm_memory_prefer_speed(void) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGE_ROOM / 2);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    mallopt(M_TOP_PAD, HUGE_HEAP);
    char *start = sbrk(0);
    void *volatile first = malloc(HUGE_PAGE);
    pm_memory_advise_huge(start, (size_t)((char *)sbrk(0) - start));
    free(first);
    mallopt(M_TOP_PAD, HUGE_PAGE);
}

// Not g_malloc0: probing reads before it writes, which would fault each fresh page twice.
void *pm_memory_new_table(size_t count, size_t size) {
    void *table = g_malloc_n(count, size);
    pm_memory_advise_huge(table, count * size);
    explicit_bzero(table, count * size);
    return table;
}

void pm_array_reserve(GArray *array) {
    size_t size = g_array_get_element_size(array);
    guint length = array->len;
    guint room = MAX(length * 2, FIRST_ROOM);
    if (room * size > LARGE_ARRAY) {
        room = MAX(room, (guint)(LARGE_ROOM / size));
    }
    // A GArray keeps its allocation when it shrinks, and has no other way to reserve room.
    g_array_set_size(array, room);
    array->len = length;
    pm_memory_advise_huge(array->data, room * size);
}
