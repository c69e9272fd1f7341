// The name of the agent's clock thread.
//
// perf's default clock is not CLOCK_MONOTONIC. So a thread of the agent keeps renaming itself to
// the current time. Each rename is a COMM record stamped by perf, which relates the two clocks.
// The time is read before the rename: of many pairs, the one with the least delay is the best.
//
// A name is a prefix and 12 base-64 digits: 24 bits of the journal's tag, then 48 bits of
// CLOCK_MONOTONIC in units of 1,024 ns, which last for nine years of uptime.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// What profiles call the thread.
#define PM_CLOCK_THREAD "perfmap-clock"

#define PM_CLOCK_PREFIX "pm~"
#define PM_CLOCK_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum {
    PM_CLOCK_NAME_SIZE = 16, // with the terminator
    PM_CLOCK_TAG_AT = 3,
    PM_CLOCK_TIME_AT = 7,
    PM_CLOCK_TIME_SHIFT = 10,
};

// A journal's tag as a name holds it.
static inline uint32_t pm_clock_tag(uint32_t journal_tag) {
    return journal_tag & 0xffffffU;
}

static inline void pm_clock_name_encode(char name[PM_CLOCK_NAME_SIZE], uint32_t journal_tag,
                                        uint64_t time) {
    uint64_t fields[2] = {journal_tag, time >> PM_CLOCK_TIME_SHIFT};
    memcpy(name, PM_CLOCK_PREFIX, sizeof PM_CLOCK_PREFIX);
    name[PM_CLOCK_NAME_SIZE - 1] = '\0';
    for (int i = PM_CLOCK_NAME_SIZE - 2; i >= PM_CLOCK_TAG_AT; i--) {
        uint64_t *field = &fields[i >= PM_CLOCK_TIME_AT ? 1 : 0];
        name[i] = PM_CLOCK_DIGITS[*field % 64];
        *field /= 64;
    }
}

// Whether `name` is a clock thread's. `time` is in nanoseconds.
static inline bool pm_clock_name_decode(const char *name, uint32_t *tag, uint64_t *time) {
    static const char digits[] = PM_CLOCK_DIGITS;
    if (strncmp(name, PM_CLOCK_PREFIX, PM_CLOCK_TAG_AT) != 0 ||
        strlen(name) != PM_CLOCK_NAME_SIZE - 1) {
        return false;
    }
    uint64_t fields[2] = {0, 0};
    for (int i = PM_CLOCK_TAG_AT; i < PM_CLOCK_NAME_SIZE - 1; i++) {
        const char *digit = strchr(digits, name[i]);
        if (digit == NULL) {
            return false;
        }
        uint64_t *field = &fields[i >= PM_CLOCK_TIME_AT ? 1 : 0];
        *field = *field * 64 + (uint64_t)(digit - digits);
    }
    *tag = (uint32_t)fields[0];
    *time = fields[1] << PM_CLOCK_TIME_SHIFT;
    return true;
}
