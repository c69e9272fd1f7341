// The clock that times calls. Where Linux itself trusts the processor's counter, it is read
// directly, in less than half the time of clock_gettime.
#pragma once

#include "now.h"

#include <stdbool.h>

// Nanoseconds for each tick, times 2^32; or 0 where ticks are pm_now's nanoseconds.
extern uint64_t pm_tick_length;

// Takes a few milliseconds. Call it once, before the others.
void pm_ticks_init(void);

static inline uint64_t pm_ticks_now(void) {
#ifdef __x86_64__
    if (pm_tick_length != 0) {
        return __builtin_ia32_rdtsc();
    }
#endif
    return pm_now();
}

// The counters of two processors may differ by a few ticks.
static inline uint64_t pm_ticks_nanoseconds(uint64_t start, uint64_t end) {
    uint64_t ticks = end > start ? end - start : 0;
    return pm_tick_length != 0 ? (uint64_t)((__uint128_t)ticks * pm_tick_length >> 32) : ticks;
}
