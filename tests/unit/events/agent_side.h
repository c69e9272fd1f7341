// The agent's ring and sampling, for tests in C++, which has no C atomics.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "events/channels.h"

typedef struct {
    double estimate; // of the sum of the amounts
    uint64_t samples;
} storm_result;

// Samples `count` things of `amount`, one each microsecond, through a throttle of 1000 a second.
storm_result sample_storm(uint64_t count, uint64_t amount, uint64_t interval);

#ifdef __cplusplus
}
#endif
