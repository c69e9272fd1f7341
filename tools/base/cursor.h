// A bounds-checked reader of little-endian bytes. Reading past the end yields zeros and sets
// `failed`, which stays set: check it once, after a group of reads. The cursor borrows its bytes.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

G_BEGIN_DECLS

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} pm_cursor;

static inline pm_cursor pm_cursor_of(const void *bytes, size_t size) {
    const uint8_t *start = (const uint8_t *)bytes;
    pm_cursor cursor = {start, size > 0 ? start + size : start, false};
    return cursor;
}

static inline size_t pm_cursor_left(const pm_cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline void pm_cursor_fail(pm_cursor *cursor) {
    cursor->at = cursor->end;
    cursor->failed = true;
}

// The next `size` bytes, or null when there are fewer.
static inline const uint8_t *pm_cursor_take(pm_cursor *cursor, uint64_t size) {
    if (G_UNLIKELY(size > pm_cursor_left(cursor))) {
        pm_cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    if (size > 0) {
        cursor->at += size;
    }
    return bytes;
}

// The next `count` items of `size` bytes each, or null when there are fewer.
static inline const uint8_t *pm_cursor_array(pm_cursor *cursor, uint64_t count, uint64_t size) {
    uint64_t total = 0;
    return pm_cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

// A cursor over the next `size` bytes. Both cursors fail when there are fewer.
static inline pm_cursor pm_cursor_split(pm_cursor *cursor, uint64_t size) {
    const uint8_t *bytes = pm_cursor_take(cursor, size);
    pm_cursor part = pm_cursor_of(bytes, bytes != NULL ? size : 0);
    part.failed = cursor->failed;
    return part;
}

static inline uint64_t pm_cursor_number(pm_cursor *cursor, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = pm_cursor_take(cursor, size);
    if (bytes != NULL) {
        memcpy(&value, bytes, size);
    }
    return value;
}

static inline uint8_t pm_cursor_u8(pm_cursor *cursor) {
    return (uint8_t)pm_cursor_number(cursor, 1);
}

static inline uint16_t pm_cursor_u16(pm_cursor *cursor) {
    return (uint16_t)pm_cursor_number(cursor, 2);
}

static inline uint32_t pm_cursor_u32(pm_cursor *cursor) {
    return (uint32_t)pm_cursor_number(cursor, 4);
}

static inline uint64_t pm_cursor_u64(pm_cursor *cursor) {
    return pm_cursor_number(cursor, 8);
}

// An unsigned LEB128 number.
static inline uint64_t pm_cursor_varint(pm_cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = pm_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    pm_cursor_fail(cursor);
    return 0;
}

// A signed number, zigzag-encoded and then written as LEB128.
static inline int64_t pm_cursor_zigzag(pm_cursor *cursor) {
    uint64_t value = pm_cursor_varint(cursor);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

// A NUL-terminated string, in place; "" when the terminator is missing.
static inline const char *pm_cursor_string(pm_cursor *cursor) {
    size_t left = pm_cursor_left(cursor);
    const uint8_t *nul = cursor->at != NULL ? (const uint8_t *)memchr(cursor->at, 0, left) : NULL;
    if (nul == NULL) {
        pm_cursor_fail(cursor);
        return "";
    }
    return (const char *)pm_cursor_take(cursor, (uint64_t)(nul - cursor->at) + 1);
}

// Item `index` of an array of 64-bit words whose length the caller has checked. It may be
// unaligned.
static inline uint64_t pm_word_at(const uint8_t *words, size_t index) {
    uint64_t value = 0;
    memcpy(&value, words + index * sizeof value, sizeof value);
    return value;
}

G_END_DECLS
