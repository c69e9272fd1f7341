// The GNU build id of a binary or a kernel, as perf stores it.
#pragma once

#include <stdint.h>

typedef struct {
    uint8_t size; // 0 when the id is unknown
    uint8_t bytes[20];
} pm_build_id;
