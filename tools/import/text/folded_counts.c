#include "import/text/folded_counts.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LARGEST_DECIMAL 1e19
enum {
    MAX_DIGITS = 19,
    MAX_DECIMAL_SIZE = 64,
    MAX_DECIMALS = 9,
    GROUP_SIZE = 3,
    // A day of one busy CPU at 99 Hz stays below this, and 10 ms in nanoseconds do not.
    MOST_SAMPLES = 10000000,
    MOST_SAMPLES_OF_RAREST_STACK = 10000,
    // Among this many stacks, sampling leaves some that were seen only once or twice.
    MANY_STACKS = 20,
};

static bool consists_of(const char *at, const char *end, const char *set) {
    while (at < end && *at != '\0' && strchr(set, *at) != NULL) {
        at++;
    }
    return at == end;
}

static pm_folded_count parse_decimal(const char *at, const char *end) {
    pm_folded_count count = {.form = PM_COUNT_UNUSABLE};
    char text[MAX_DECIMAL_SIZE] = "";
    size_t size = (size_t)(end - at);
    if (size >= sizeof text || *at == '-' || *at == '+') {
        return count;
    }
    memcpy(text, at, size);
    char *rest = NULL;
    count.decimal = g_ascii_strtod(text, &rest);
    const char *point = strchr(text, '.');
    if (*rest == '\0' && count.decimal < LARGEST_DECIMAL) {
        bool may_be_grouped = point != NULL && point > text && point - text <= GROUP_SIZE &&
                              text[0] != '0' && strlen(point + 1) == GROUP_SIZE;
        count.form = may_be_grouped ? PM_COUNT_DECIMAL_OR_GROUPED : PM_COUNT_DECIMAL;
    }
    return count;
}

// `1e-05` is a number, but `1e5` is more likely an address.
static bool is_numeric(const char *at, const char *end) {
    const char *exponent = memchr(at, 'e', (size_t)(end - at));
    if (exponent != NULL) {
        return exponent > at && consists_of(at, exponent, "0123456789.") && end - exponent > 2 &&
               strchr("+-", exponent[1]) != NULL && consists_of(exponent + 2, end, "0123456789");
    }
    bool ends_as_number = g_ascii_isdigit(end[-1]) || (end[-1] == '.' && g_ascii_isdigit(*at));
    return ends_as_number && consists_of(at, end, "0123456789.,'+-");
}

pm_folded_count pm_folded_count_parse(const char *at, const char *end) {
    pm_folded_count count = {.form = PM_COUNT_ABSENT};
    const char *digit = at;
    for (; digit < end && g_ascii_isdigit(*digit); digit++) {
        count.whole = count.whole * 10 + (uint64_t)(*digit - '0');
    }
    if (at < end && digit == end) {
        count.form = end - at <= MAX_DIGITS ? PM_COUNT_WHOLE : PM_COUNT_UNUSABLE;
    } else if (at < end && is_numeric(at, end)) {
        count = parse_decimal(at, end);
    }
    return count;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void see_whole(pm_folded_counts *counts, uint64_t value) {
    counts->overflowed |= __builtin_add_overflow(counts->whole_sum, value, &counts->whole_sum);
    counts->least = counts->stacks == 0 ? value : MIN(counts->least, value);
    counts->divisor = counts->divisor == 1 ? 1 : common_divisor(value, counts->divisor);
    counts->stacks++;
    counts->rare_stacks += value <= 2;
}

static unsigned decimals_of(double value) {
    unsigned decimals = 0;
    for (; decimals < MAX_DECIMALS && fabs(value - round(value)) > value * 1e-12; decimals++) {
        value *= 10;
    }
    return decimals;
}

void pm_folded_counts_see(pm_folded_counts *counts, const pm_folded_count *count, uint64_t line) {
    if (count->form == PM_COUNT_WHOLE) {
        counts->has_short_whole |= count->whole < 1000;
        counts->is_surely_decimal |= count->whole >= 1000;
        see_whole(counts, count->whole);
        return;
    }
    counts->is_surely_decimal |= count->form == PM_COUNT_DECIMAL;
    if (count->form == PM_COUNT_DECIMAL_OR_GROUPED && counts->doubtful_line == 0) {
        counts->doubtful_line = line;
        counts->doubtful_count = count->decimal;
    }
    unsigned decimals = decimals_of(count->decimal);
    counts->decimals = MAX(counts->decimals, decimals);
    if (decimals == 0) {
        see_whole(counts, (uint64_t)round(count->decimal));
    } else {
        counts->decimal_sum += count->decimal;
    }
}

// If every count is like `1.500`, both readings give the same shares.
bool pm_folded_counts_settle(pm_folded_counts *counts, const char *name, GError **error) {
    if (counts->doubtful_line != 0 && counts->has_short_whole && !counts->is_surely_decimal) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        return pm_fail(error,
                       "%s, line %" PRIu64 ": the count '%s' may have a fraction or a thousands "
                       "separator; remove the separators, or give it one more decimal",
                       name, counts->doubtful_line,
                       g_ascii_formatd(text, sizeof text, "%.3f", counts->doubtful_count));
    }
    double sum = (double)counts->whole_sum + counts->decimal_sum;
    if (counts->overflowed || (counts->decimals > 0 && sum >= LARGEST_DECIMAL)) {
        return pm_fail(error, "%s: the counts add up to more than the limit of 2^64", name);
    }
    counts->scale = 1;
    for (unsigned i = 0; i < counts->decimals && sum * 10 < LARGEST_DECIMAL; i++) {
        counts->scale *= 10;
        sum *= 10;
    }
    return true;
}

uint64_t pm_folded_counts_weight(const pm_folded_counts *counts, const pm_folded_count *count) {
    return count->form == PM_COUNT_WHOLE ? count->whole * counts->scale
                                         : (uint64_t)round(count->decimal * (double)counts->scale);
}

bool pm_folded_counts_are_samples(const pm_folded_counts *counts) {
    bool too_large =
        counts->whole_sum >= MOST_SAMPLES || counts->least >= MOST_SAMPLES_OF_RAREST_STACK;
    bool lacks_rare_stacks = counts->stacks >= MANY_STACKS &&
                             (counts->divisor > 1 || counts->rare_stacks * 50 < counts->stacks);
    return counts->decimals == 0 && !too_large && !lacks_rare_stacks;
}
