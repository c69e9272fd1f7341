// The agent's clock.
#pragma once

#include <stdint.h>
#include <time.h>

#define PM_MILLISECOND UINT64_C(1000000)
#define PM_SECOND UINT64_C(1000000000)

static inline uint64_t pm_clock_read(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * PM_SECOND + (uint64_t)time.tv_nsec;
}

// CLOCK_MONOTONIC in nanoseconds: the time of every record.
static inline uint64_t pm_now(void) {
    return pm_clock_read(CLOCK_MONOTONIC);
}
