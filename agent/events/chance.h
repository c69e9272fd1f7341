// Sampling without bias. Something of `amount` bytes or nanoseconds is chosen with the probability
// amount / interval, and then stands for the interval; if it is larger, it is always chosen and
// stands for itself. That holds whatever the interval was, so it may change from one call to the
// next, as long as it does not depend on the draw.
//
// Any thread may call these, also from inside malloc.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// Call it before each run of sampling, so that no two runs draw the same numbers.
void pm_chance_seed(void);
// A number from 0 up to, excluding, 1.
double pm_chance_draw(void);

static inline bool pm_chance_chooses(double draw, uint64_t amount, uint64_t interval) {
    return draw * (double)interval < (double)amount;
}

// What the amount stands for, or 0 when it is not chosen. The interval is doubled `doublings`
// times.
uint64_t pm_chance_weigh(double draw, uint64_t amount, uint64_t interval, unsigned doublings);

// Keeps a table from filling up: the doublings when it has `count` entries. There are none up to
// `calm` entries, and eight more for each further `calm`.
unsigned pm_chance_crowding(uint64_t count, uint64_t calm);

// Holds samples to a rate. It counts the time for which samples have been taken in advance.
// Zero is a throttle that has seen none.
typedef _Atomic uint64_t pm_throttle;

typedef struct {
    uint64_t spacing; // nanoseconds for each sample, in the long run
    uint64_t burst;   // so many samples in advance double the interval
} pm_throttle_limit;

unsigned pm_throttle_doublings(const pm_throttle *throttle, pm_throttle_limit limit, uint64_t now);
void pm_throttle_charge(pm_throttle *throttle, pm_throttle_limit limit, uint64_t now);
