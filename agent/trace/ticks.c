#include "ticks.h"

#include "files.h"

#include <string.h>

uint64_t pm_tick_length;

#ifdef __x86_64__

enum { TRIES = 16, NAME_SIZE = 32 };

typedef struct {
    uint64_t ticks, nanoseconds;
} instant;

// The quickest try is the one that nothing interrupted.
static instant read_both(void) {
    instant best = {0, 0};
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t nanoseconds = pm_now();
        uint64_t taken = __builtin_ia32_rdtsc() - before;
        if (taken < quickest) {
            quickest = taken;
            best = (instant){before + taken / 2, nanoseconds};
        }
    }
    return best;
}

void pm_ticks_init(void) {
    char source[NAME_SIZE];
    pm_file_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                      sizeof source);
    if (strcmp(source, "tsc\n") != 0) {
        return;
    }
    instant first = read_both();
    instant last = first;
    // That gives the rate to a few parts in a million.
    while (last.nanoseconds - first.nanoseconds < 4 * PM_MILLISECOND) {
        nanosleep(&(struct timespec){.tv_nsec = 4 * PM_MILLISECOND}, NULL);
        last = read_both();
    }
    double length =
        (double)(last.nanoseconds - first.nanoseconds) / (double)(last.ticks - first.ticks);
    pm_tick_length = (uint64_t)(length * 0x1p32);
}

#else

void pm_ticks_init(void) {
}

#endif
