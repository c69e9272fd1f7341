// The JVM's modified UTF-8 (JVMS 4.4.7), which the agent and the tool both turn into UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Whether three bytes encode a surrogate whose second byte is `kind`: 0xa0 high, 0xb0 low.
static inline bool pm_utf8_is_surrogate(const uint8_t *at, size_t left, unsigned kind) {
    return left >= 3 && at[0] == 0xed && (at[1] & 0xf0U) == kind && (at[2] & 0xc0U) == 0x80;
}

static inline uint32_t pm_utf8_surrogate_bits(const uint8_t *at) {
    return (at[1] & 0x0fU) << 6 | (at[2] & 0x3fU);
}

// Converts `text` in place and returns its new size, which is never larger. NUL and half a
// surrogate pair become `?`. All other bytes stay, so UTF-8 passes through.
static inline size_t pm_utf8_from_modified(char *text, size_t size) {
    uint8_t *bytes = (uint8_t *)text;
    size_t kept = 0;
    for (size_t next = 0; next < size;) {
        const uint8_t *at = bytes + next;
        size_t left = size - next;
        bool high = pm_utf8_is_surrogate(at, left, 0xa0);
        if (high && pm_utf8_is_surrogate(at + 3, left - 3, 0xb0)) {
            uint32_t point =
                0x10000 + (pm_utf8_surrogate_bits(at) << 10 | pm_utf8_surrogate_bits(at + 3));
            bytes[kept++] = (uint8_t)(0xf0 | point >> 18);
            for (int shift = 12; shift >= 0; shift -= 6) {
                bytes[kept++] = (uint8_t)(0x80 | (point >> shift & 0x3f));
            }
            next += 6;
        } else if (high || pm_utf8_is_surrogate(at, left, 0xb0)) {
            bytes[kept++] = '?';
            next += 3;
        } else if (left >= 2 && at[0] == 0xc0 && at[1] == 0x80) {
            bytes[kept++] = '?';
            next += 2;
        } else {
            bytes[kept++] = bytes[next++];
        }
    }
    return kept;
}
