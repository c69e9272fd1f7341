#include "base/block.h"

#include <sys/mman.h>

enum { BUFFER_SIZE = 1 << 20 };

static pm_block *block_new(uint8_t *data, size_t size, GAsyncQueue *spares) {
    pm_block *block = g_new(pm_block, 1);
    block->data = data;
    block->size = size;
    block->spares = spares;
    g_atomic_ref_count_init(&block->references);
    return block;
}

pm_block *pm_block_map(int fd, uint64_t offset, size_t size) {
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);
    return data == MAP_FAILED ? NULL : block_new(data, size, NULL);
}

pm_block *pm_block_ref(pm_block *block) {
    g_atomic_ref_count_inc(&block->references);
    return block;
}

void pm_block_unref(pm_block *block) {
    if (block == NULL || !g_atomic_ref_count_dec(&block->references)) {
        return;
    }
    if (pm_block_is_mapped(block)) {
        munmap(block->data, block->size);
    } else {
        g_async_queue_push(block->spares, block->data);
        g_async_queue_unref(block->spares);
    }
    g_free(block);
}

void pm_block_drop_pages(const pm_block *block) {
    madvise(block->data, block->size, MADV_DONTNEED);
}

void pm_window_clear(pm_window *window) {
    g_clear_pointer(&window->block, pm_block_unref);
    g_clear_pointer(&window->spares, g_async_queue_unref);
}

// Buffers are reused, because malloc would hand each one back to the kernel and fault it in again.
static pm_block *window_new_buffer(pm_window *window, size_t size) {
    if (window->spares == NULL) {
        window->spares = g_async_queue_new_full(g_free);
    }
    uint8_t *data = size <= BUFFER_SIZE ? g_async_queue_try_pop(window->spares) : NULL;
    size = MAX(size, BUFFER_SIZE);
    return block_new(data != NULL ? data : g_malloc(size), size, g_async_queue_ref(window->spares));
}

uint8_t *pm_window_reserve(pm_window *window, size_t size, size_t *room) {
    pm_block *block = window->block;
    if (block == NULL || (size_t)(block->data + block->size - window->bytes.end) < size) {
        size_t unread = pm_cursor_left(&window->bytes);
        block = window_new_buffer(window, unread + size);
        if (unread > 0) {
            memcpy(block->data, window->bytes.at, unread);
        }
        pm_block_unref(window->block);
        window->block = block;
        window->bytes = pm_cursor_of(block->data, unread);
    }
    size_t used = (size_t)(window->bytes.end - block->data);
    *room = block->size - used;
    return block->data + used;
}
