#include <random>

#include "support/support.h"

#include "profile/counts.h"

namespace {

TEST(Counts, StayExactAndBoundedAsTimeGoesOn) {
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
    constexpr uint64_t SAMPLES = 3000000;
    constexpr uint64_t STEP = 40000;
    const uint64_t width = pm_counts_slice_width(SAMPLES * STEP);
    auto key = [](uint64_t node, uint64_t thread, uint64_t slice) {
        return (node * 4 + thread) * PM_MAX_SLICES + slice;
    };
    std::vector<uint64_t> expected(key(10, 0, 0));
    pm_counts counts;
    pm_counts_init(&counts, true);
    for (uint64_t i = 1; i <= SAMPLES; i++) {
        uint32_t node = random() % 10;
        uint32_t thread = random() % 4;
        pm_counts_add(&counts, node, thread, i * STEP, 1, i);
        expected[key(node, thread, i * STEP / width)] += i;
    }
    EXPECT_EQ(counts.slice_width, width);
    EXPECT_LT(counts.counts->len, SAMPLES / 2);
    std::vector<uint64_t> found(expected.size());
    for (guint i = 0; i < counts.counts->len; i++) {
        const pm_count &count = g_array_index(counts.counts, pm_count, i);
        found.at(key(count.node, count.thread, count.slice)) += count.weight;
    }
    EXPECT_TRUE(found == expected);
    pm_counts_clear(&counts);
}

} // namespace
