// Weights as people read them. page/format.js spells them in the same way.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

typedef struct {
    char text[48];
} pm_amount;

// "1.2 GB" and "340 ms", to three digits. A count is a bare number.
pm_amount pm_amount_of(uint64_t weight, pm_period_unit unit);
// The same, but a count has its unit too: "412 samples".
pm_amount pm_amount_with_unit(uint64_t weight, pm_period_unit unit);

static inline double pm_percent(uint64_t part, uint64_t whole) {
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

G_END_DECLS
