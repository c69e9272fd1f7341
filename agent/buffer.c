#include "buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

void pm_buffer_free(pm_buffer *buffer) {
    free(buffer->bytes);
    *buffer = (pm_buffer){0};
}

bool pm_buffer_grow(pm_buffer *buffer, size_t extra) {
    size_t capacity = buffer->capacity > 0 ? buffer->capacity * 2 : FIRST_CAPACITY;
    if (capacity < buffer->size + extra) {
        capacity = buffer->size + extra;
    }
    uint8_t *bytes = buffer->failed ? NULL : realloc(buffer->bytes, capacity);
    if (bytes == NULL) {
        buffer->failed = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

void pm_buffer_printf(pm_buffer *buffer, const char *format, ...) {
    for (size_t room = 1; pm_buffer_reserve(buffer, room);) {
        size_t left = buffer->capacity - buffer->size;
        va_list args;
        va_start(args, format);
        int size = vsnprintf((char *)buffer->bytes + buffer->size, left, format, args);
        va_end(args);
        if (size < 0 || (size_t)size < left) {
            buffer->failed |= size < 0;
            buffer->size += size > 0 ? (size_t)size : 0;
            return;
        }
        room = (size_t)size + 1;
    }
}
