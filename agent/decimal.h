// Decimal numbers in text. strtoull will not do: newer headers bind it to a symbol of glibc 2.38.
#pragma once

#include <stdint.h>

// Reads the digits at `*text` and steps past them. A number that is too large gives UINT64_MAX.
static inline uint64_t pm_decimal_read(const char **text) {
    uint64_t value = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        value = value < UINT64_MAX / 10 ? value * 10 + (uint64_t)(**text - '0') : UINT64_MAX;
    }
    return value;
}
