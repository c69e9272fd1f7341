// The numbers that end folded stacks. They may be samples or weights, whole or with a fraction.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    PM_COUNT_ABSENT,
    PM_COUNT_WHOLE,
    PM_COUNT_DECIMAL,
    PM_COUNT_DECIMAL_OR_GROUPED, // `1.500`, which some write for 1500
    PM_COUNT_UNUSABLE,           // a number, but negative, too large or with separators
} pm_count_form;

typedef struct {
    pm_count_form form;
    union {
        uint64_t whole;
        double decimal;
    };
} pm_folded_count;

pm_folded_count pm_folded_count_parse(const char *at, const char *end);

// What all the counts of a text say together. All zero is none.
typedef struct {
    uint64_t stacks, rare_stacks; // all that count, and those that count once or twice
    uint64_t whole_sum, least, divisor;
    bool overflowed;
    double decimal_sum;
    unsigned decimals;
    bool has_short_whole, is_surely_decimal;
    uint64_t doubtful_line; // the first with PM_COUNT_DECIMAL_OR_GROUPED, or 0
    double doubtful_count;
    uint64_t scale; // the power of ten that makes all counts whole; set by pm_folded_counts_settle
} pm_folded_counts;

void pm_folded_counts_see(pm_folded_counts *counts, const pm_folded_count *count, uint64_t line);
// Fails when the counts are ambiguous or too large.
bool pm_folded_counts_settle(pm_folded_counts *counts, const char *name, GError **error);
uint64_t pm_folded_counts_weight(const pm_folded_counts *counts, const pm_folded_count *count);
// Whether they look like numbers of samples, and not like nanoseconds, cycles or bytes. In doubt
// they do not, because only samples can make a difference significant.
bool pm_folded_counts_are_samples(const pm_folded_counts *counts);
