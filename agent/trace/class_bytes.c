#include "class_bytes.h"

// Expanded stack map frames can be far larger than their source. This bounds the memory taken.
enum { MAX_OUTPUT = 64 << 20 };

void pm_class_write_bytes(pm_buffer *writer, const void *bytes, size_t size) {
    writer->failed |= writer->size + size > MAX_OUTPUT;
    if (!writer->failed) {
        pm_buffer_add(writer, bytes, size);
    }
}

static void encode(uint8_t *bytes, unsigned size, uint32_t value) {
    for (unsigned i = size; i-- > 0; value >>= 8) {
        bytes[i] = (uint8_t)value;
    }
}

void pm_class_write(pm_buffer *writer, unsigned size, uint32_t value) {
    uint8_t bytes[sizeof value];
    encode(bytes, size, value);
    pm_class_write_bytes(writer, bytes, size);
}

void pm_class_patch(pm_buffer *writer, size_t offset, unsigned size, uint32_t value) {
    if (!writer->failed) {
        encode(writer->bytes + offset, size, value);
    }
}

uint32_t pm_class_copy(pm_class_reader *reader, pm_buffer *writer, unsigned size) {
    uint32_t value = pm_class_read(reader, size);
    pm_class_write(writer, size, value);
    return value;
}

size_t pm_class_begin_attribute(pm_buffer *writer, uint32_t name) {
    pm_class_write(writer, 2, name);
    pm_class_write(writer, 4, 0);
    return writer->size;
}

void pm_class_end_attribute(pm_buffer *writer, size_t start) {
    pm_class_patch(writer, start - 4, 4, (uint32_t)(writer->size - start));
}
