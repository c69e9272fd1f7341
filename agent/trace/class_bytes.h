// Reading and writing the big-endian bytes of class files.
//
// Both sides fail stickily: a reader past its end yields zeros, a writer out of memory drops its
// bytes, and `failed` stays set. Check it once, after a group of calls.
#pragma once

#include "buffer.h"

#ifdef __cplusplus
extern "C" {
#endif

// Borrowed modified UTF-8, without a terminator.
typedef struct {
    const char *at;
    size_t size;
} pm_class_text;

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} pm_class_reader;

static inline pm_class_text pm_class_text_of(const char *string) {
    pm_class_text text = {string, strlen(string)};
    return text;
}

static inline bool pm_class_text_equal(pm_class_text left, pm_class_text right) {
    return left.size == right.size && memcmp(left.at, right.at, left.size) == 0;
}

static inline bool pm_class_text_is(pm_class_text text, const char *string) {
    return pm_class_text_equal(text, pm_class_text_of(string));
}

// A reader over the next `size` bytes. Both readers fail when there are fewer.
static inline pm_class_reader pm_class_split(pm_class_reader *reader, uint64_t size) {
    if (size > reader->left) {
        reader->left = 0;
        reader->failed = true;
        return *reader;
    }
    pm_class_reader part = {reader->at, size, reader->failed};
    if (size > 0) {
        reader->at += size;
        reader->left -= size;
    }
    return part;
}

// An unsigned number of 1 to 4 bytes.
static inline uint32_t pm_class_read(pm_class_reader *reader, unsigned size) {
    pm_class_reader number = pm_class_split(reader, size);
    uint32_t value = 0;
    for (size_t i = 0; i < number.left; i++) {
        value = value << 8 | number.at[i];
    }
    return value;
}

void pm_class_write_bytes(pm_buffer *writer, const void *bytes, size_t size);
// The low `size` bytes of `value`.
void pm_class_write(pm_buffer *writer, unsigned size, uint32_t value);
// Overwrites a number written earlier.
void pm_class_patch(pm_buffer *writer, size_t offset, unsigned size, uint32_t value);
// Copies a number from the reader to the writer, and returns it.
uint32_t pm_class_copy(pm_class_reader *reader, pm_buffer *writer, unsigned size);
// Starts an attribute. Pass the result to pm_class_end_attribute, which fills in the length.
size_t pm_class_begin_attribute(pm_buffer *writer, uint32_t name);
void pm_class_end_attribute(pm_buffer *writer, size_t start);

#ifdef __cplusplus
}
#endif
