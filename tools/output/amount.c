#include "output/amount.h"

#include "profile/profile.h"

#include <inttypes.h>

// From here on, three digits would round to a thousand.
#define NEXT_UNIT 999.5

static const char *const *scale_of(pm_period_unit unit) {
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "kB", "MB", "GB", "TB", NULL};
    if (unit == PM_PERIOD_NANOSECONDS) {
        return times;
    }
    return unit == PM_PERIOD_BYTES ? sizes : NULL;
}

pm_amount pm_amount_of(uint64_t weight, pm_period_unit unit) {
    pm_amount amount;
    const char *const *scale = scale_of(unit);
    if (scale == NULL || weight == 0) {
        g_snprintf(amount.text, sizeof amount.text, "%" PRIu64, weight);
        return amount;
    }
    double value = (double)weight;
    for (; value >= NEXT_UNIT && scale[1] != NULL; scale++) {
        value /= 1000;
    }
    g_snprintf(amount.text, sizeof amount.text, value >= NEXT_UNIT ? "%.0f %s" : "%.3g %s", value,
               *scale);
    return amount;
}

pm_amount pm_amount_with_unit(uint64_t weight, pm_period_unit unit) {
    pm_amount amount = pm_amount_of(weight, unit);
    if (scale_of(unit) == NULL) {
        g_snprintf(amount.text, sizeof amount.text, "%" PRIu64 " %s", weight, pm_unit_name(unit));
    }
    return amount;
}
