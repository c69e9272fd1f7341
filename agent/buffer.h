// A growing array of bytes. All zero is an empty buffer. When memory runs out, writes are dropped
// and `failed` stays set: check it once, after a group of writes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
} pm_buffer;

enum { PM_VARINT_MAX = 10 };

// Frees the bytes and leaves an empty buffer.
void pm_buffer_free(pm_buffer *buffer);
bool pm_buffer_grow(pm_buffer *buffer, size_t extra);
// Appends text without a terminator.
void pm_buffer_printf(pm_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Makes room for `extra` more bytes.
static inline bool pm_buffer_reserve(pm_buffer *buffer, size_t extra) {
    return extra <= buffer->capacity - buffer->size || pm_buffer_grow(buffer, extra);
}

static inline void pm_buffer_add(pm_buffer *buffer, const void *bytes, size_t size) {
    if (size > 0 && pm_buffer_reserve(buffer, size)) {
        memcpy(buffer->bytes + buffer->size, bytes, size);
        buffer->size += size;
    }
}

// Appends a string with its terminator.
static inline void pm_buffer_add_string(pm_buffer *buffer, const char *string) {
    pm_buffer_add(buffer, string, strlen(string) + 1);
}

// Appends an unsigned LEB128 number.
static inline void pm_buffer_add_varint(pm_buffer *buffer, uint64_t value) {
    if (!pm_buffer_reserve(buffer, PM_VARINT_MAX)) {
        return;
    }
    uint8_t *at = buffer->bytes + buffer->size;
    for (; value >= 0x80; value >>= 7) {
        *at++ = (uint8_t)(value | 0x80);
    }
    *at++ = (uint8_t)value;
    buffer->size = (size_t)(at - buffer->bytes);
}

// Appends a signed number, zigzag-encoded and then written as LEB128.
static inline void pm_buffer_add_zigzag(pm_buffer *buffer, int64_t value) {
    pm_buffer_add_varint(buffer, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}
