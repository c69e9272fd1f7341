// Bytes that grow from their end towards their start. In a format that lists frames innermost
// first, the callers that a stack shares with the one before then stay where they are.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

// All zero is an empty buffer.
typedef struct {
    uint8_t *bytes;
    size_t room;
} pm_prefix_buffer;

static inline void pm_prefix_buffer_clear(pm_prefix_buffer *buffer) {
    g_free(buffer->bytes);
}

// The last `size` bytes, valid until the next call. Those that were written before are kept.
static inline uint8_t *pm_prefix_buffer_last(pm_prefix_buffer *buffer, size_t size) {
    if (G_UNLIKELY(size >= buffer->room)) {
        size_t room = 2 * size + 1;
        buffer->bytes = g_realloc(buffer->bytes, room);
        memmove(buffer->bytes + room - buffer->room, buffer->bytes, buffer->room);
        buffer->room = room;
    }
    return buffer->bytes + buffer->room - size;
}
