// The memory that an input lies in: a mapped part of a file, or a buffer. Bytes are never copied
// out of it; whoever still needs some holds a reference. References may cross threads.
#pragma once

#include "base/cursor.h"

typedef struct {
    uint8_t *data;
    size_t size;
    GAsyncQueue *spares; // where a buffer goes back to; null for a mapping
    gatomicrefcount references;
} pm_block;

// Returns null, with errno set, when the file cannot be mapped. `offset` is a multiple of a page.
pm_block *pm_block_map(int fd, uint64_t offset, size_t size);
pm_block *pm_block_ref(pm_block *block);
void pm_block_unref(pm_block *block);

static inline bool pm_block_is_mapped(const pm_block *block) {
    return block->spares == NULL;
}

// Gives the pages of a mapping back to the kernel. They return by themselves when they are read.
void pm_block_drop_pages(const pm_block *block);

// The unread bytes of an input. All zero is an empty window.
typedef struct {
    pm_block *block;
    pm_cursor bytes;
    GAsyncQueue *spares;
} pm_window;

void pm_window_clear(pm_window *window);
// Makes room for at least `size` more bytes, moving the unread ones to a new buffer if it must.
// Returns where they go and sets `room`; the caller writes some, then advances `bytes.end`.
uint8_t *pm_window_reserve(pm_window *window, size_t size, size_t *room);

// Call it after passing over `passed` bytes. In a walk whose every step depends on the last, the
// processor does not read far enough ahead by itself.
// GCC takes a function that only prefetches for one without effect, unless it is inlined first.
G_ALWAYS_INLINE static inline void pm_prefetch_ahead(const pm_cursor *bytes, size_t passed) {
    enum { CACHE_LINE = 64, DISTANCE = 1024 };
    if (pm_cursor_left(bytes) > DISTANCE) {
        __builtin_prefetch(bytes->at + DISTANCE);
        __builtin_prefetch(bytes->at + DISTANCE - CACHE_LINE);
        for (size_t back = 2 * CACHE_LINE; back < MIN(passed, DISTANCE); back += CACHE_LINE) {
            __builtin_prefetch(bytes->at + DISTANCE - back);
        }
    }
}
