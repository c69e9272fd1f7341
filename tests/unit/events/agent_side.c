#include "agent_side.h"

#include "events/chance.h"

storm_result sample_storm(uint64_t count, uint64_t amount, uint64_t interval) {
    const pm_throttle_limit limit = {.spacing = 1000000, .burst = 250};
    pm_throttle throttle = 0;
    storm_result result = {0};
    for (uint64_t now = 0; now < count * 1000; now += 1000) {
        uint64_t weight = pm_chance_weigh(pm_chance_draw(), amount, interval,
                                          pm_throttle_doublings(&throttle, limit, now));
        if (weight != 0) {
            pm_throttle_charge(&throttle, limit, now);
            result.estimate += (double)weight;
            result.samples++;
        }
    }
    return result;
}
