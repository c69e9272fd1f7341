// A gzip stream that is compressed by other threads while it is written. The result is the same
// whatever their number.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

#define PM_MAX_VARINT 10

typedef struct pm_gzip_workers pm_gzip_workers;

typedef struct {
    uint8_t *next, *end; // the room in the current block; a writer advances `next`
    pm_gzip_workers *workers;
} pm_gzip;

void pm_gzip_init(pm_gzip *gzip);
// Ends the stream and returns all of it.
GByteArray *pm_gzip_finish(pm_gzip *gzip);
void pm_gzip_start_block(pm_gzip *gzip, size_t room);

// Makes sure that `size` bytes can be written at gzip->next.
static inline void pm_gzip_reserve(pm_gzip *gzip, size_t size) {
    if (G_UNLIKELY((size_t)(gzip->end - gzip->next) < size)) {
        pm_gzip_start_block(gzip, size);
    }
}

// Seven bits to a byte, lowest first, as in LEB128 and protobuf. Returns the end.
static inline uint8_t *pm_varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        *out++ = (uint8_t)(value | 0x80);
    }
    *out++ = (uint8_t)value;
    return out;
}

static inline void pm_gzip_put_number(pm_gzip *gzip, uint64_t value) {
    pm_gzip_reserve(gzip, PM_MAX_VARINT);
    gzip->next = pm_varint_put(gzip->next, value);
}

G_END_DECLS
