// The generator is SplitMix64. Thread-local storage could call malloc, so threads find a state by
// the address of their stack. Two that share one may draw the same number, which does no harm.
#include "chance.h"

#include "now.h"

#include <stdalign.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

enum { STATE_BITS = 8, CACHE_LINE = 64, STACK_SHIFT = 16, FRACTION_BITS = 53 };
enum { MAX_DOUBLINGS = 40, DOUBLINGS_PER_CALM = 8 };

static struct { alignas(CACHE_LINE) _Atomic uint64_t value; } states[1 << STATE_BITS];

static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

void pm_chance_seed(void) {
    uint64_t now = pm_now();
    for (unsigned i = 0; i < sizeof states / sizeof *states; i++) {
        states[i].value = mix(now + i);
    }
}

double pm_chance_draw(void) {
    uint64_t stack = (uintptr_t)__builtin_frame_address(0) >> STACK_SHIFT;
    _Atomic uint64_t *state = &states[stack * GOLDEN_RATIO >> (64 - STATE_BITS)].value;
    uint64_t value = atomic_load_explicit(state, memory_order_relaxed) + GOLDEN_RATIO;
    atomic_store_explicit(state, value, memory_order_relaxed);
    return (double)(int64_t)(mix(value) >> (64 - FRACTION_BITS)) / (INT64_C(1) << FRACTION_BITS);
}

uint64_t pm_chance_weigh(double draw, uint64_t amount, uint64_t interval, unsigned doublings) {
    doublings = doublings < MAX_DOUBLINGS ? doublings : MAX_DOUBLINGS;
    interval = interval <= (uint64_t)INT64_MAX >> doublings ? interval << doublings : INT64_MAX;
    if (!pm_chance_chooses(draw, amount, interval)) {
        return 0;
    }
    return amount > interval ? amount : interval;
}

unsigned pm_chance_crowding(uint64_t count, uint64_t calm) {
    return count > calm ? (unsigned)((count - calm) * DOUBLINGS_PER_CALM / calm) : 0;
}

unsigned pm_throttle_doublings(const pm_throttle *throttle, pm_throttle_limit limit, uint64_t now) {
    uint64_t until = atomic_load_explicit(throttle, memory_order_relaxed);
    return until > now ? (unsigned)((until - now) / (limit.spacing * limit.burst)) : 0;
}

// Of two charges at the same moment one may be lost, which only lets one more sample through.
void pm_throttle_charge(pm_throttle *throttle, pm_throttle_limit limit, uint64_t now) {
    uint64_t until = atomic_load_explicit(throttle, memory_order_relaxed);
    atomic_store_explicit(throttle, (until > now ? until : now) + limit.spacing,
                          memory_order_relaxed);
}
