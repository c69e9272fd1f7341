// A flag that one thread raises and others sleep on. Zero is lowered. It is a bare futex, because
// condition variables that ignore changes of the wall clock need a glibc newer than 2.17.
#pragma once

#include "now.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef atomic_int pm_latch;

static inline void pm_latch_raise(pm_latch *latch) {
    *latch = 1;
    syscall(SYS_futex, latch, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

// Sleeps until the latch is raised, or for `timeout` nanoseconds. Returns whether it is raised.
static inline bool pm_latch_wait(pm_latch *latch, uint64_t timeout) {
    uint64_t deadline = pm_now() + timeout;
    struct timespec until = {(time_t)(deadline / PM_SECOND), (long)(deadline % PM_SECOND)};
    while (*latch == 0 && pm_now() < deadline) {
        syscall(SYS_futex, latch, FUTEX_WAIT_BITSET_PRIVATE, 0, &until, NULL,
                FUTEX_BITSET_MATCH_ANY);
    }
    return *latch != 0;
}
