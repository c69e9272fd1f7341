#include <random>

#include "support/support.h"

#include "profile/counts.h"

namespace {

TEST(Counts, StayExactAndBoundedAsTimeGoesOn) {
    constexpr uint64_t SAMPLES = 2500000;
    constexpr uint64_t STEP = 1000000;
    auto each_sample = [](const auto &visit) {
        std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
        for (uint64_t i = 1; i <= SAMPLES; i++) {
            auto keys = static_cast<uint32_t>(random());
            visit(pm_count{.node = keys % 2, .thread = keys / 2 % 2, .samples = 1, .weight = i},
                  i * STEP);
        }
    };
    pm_counts counts;
    pm_counts_init(&counts, true);
    each_sample([&](pm_count count, uint64_t time) { pm_counts_add(&counts, count, time); });
    EXPECT_GT(counts.slice_width, 1000000U);
    EXPECT_LE(counts.slice_width, 8000000U);
    EXPECT_LT(counts.counts->len, 1U << 21);

    std::vector<uint64_t> left((counts.last_slice + size_t{1}) * 4);
    auto weight_of = [&](const pm_count &count, uint64_t slice) -> uint64_t & {
        return left.at((slice * 2 + count.node) * 2 + count.thread);
    };
    each_sample([&](pm_count count, uint64_t time) {
        weight_of(count, time / counts.slice_width) += count.weight;
    });
    for (guint i = 0; i < counts.counts->len; i++) {
        const pm_count &count = g_array_index(counts.counts, pm_count, i);
        weight_of(count, count.slice) -= count.weight;
    }
    EXPECT_TRUE(left == std::vector<uint64_t>(left.size()));
    pm_counts_clear(&counts);
}

} // namespace
