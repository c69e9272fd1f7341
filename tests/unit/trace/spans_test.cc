// Both sides of the memory that tells when threads were inside chosen calls.
#include <memory>

#include "support/support.h"

extern "C" {
#include "agent/trace/spans.h"
#include "trace/span_reader.h"
}

namespace {

constexpr uint64_t threshold = 100;

class Spans : public testing::Test {
  protected:
    void call(uint64_t thread, uint64_t start, uint64_t end) {
        bool is_open = pm_spans_open(shared.get(), thread, start);
        pm_spans_close(shared.get(), {thread, start, end}, is_open, end - start >= threshold);
    }

    bool covers(uint64_t thread, uint64_t time, uint64_t now = UINT32_MAX) {
        return pm_span_reader_covers(reader.get(), thread, time, now);
    }

    pm_span_losses losses() const {
        return pm_span_reader_get_losses(reader.get());
    }

    std::unique_ptr<pm_spans> shared = std::make_unique<pm_spans>();
    std::unique_ptr<pm_span_reader, void (*)(pm_span_reader *)> reader{
        pm_span_reader_new(shared.get(), threshold), pm_span_reader_free};
};

} // namespace

TEST_F(Spans, CoverOnlyTheirOwnThreadAndTime) {
    call(7, 1000, 1099);
    call(7, 2000, 2100);
    call(7 | PM_SPAN_VIRTUAL, 3000, 4000);
    for (uint64_t time : {1050, 1999, 2101, 3500}) {
        EXPECT_FALSE(covers(7, time)) << time;
    }
    EXPECT_TRUE(covers(7, 2000));
    EXPECT_TRUE(covers(7, 2100));
    EXPECT_FALSE(covers(8, 2050));
    EXPECT_TRUE(covers(7 | PM_SPAN_VIRTUAL, 3500));
}

TEST_F(Spans, AnOpenCallCountsOnceItIsSlowAndUntilTheTraceEnds) {
    ASSERT_TRUE(pm_spans_open(shared.get(), 7, 1000));
    EXPECT_FALSE(covers(7, 1010, 1099));
    EXPECT_TRUE(covers(7, 1010, 1100));
    EXPECT_FALSE(covers(7, 999));
    shared->end = 1050;
    EXPECT_FALSE(covers(7, 1010));
    shared->end = 2000;
    EXPECT_TRUE(covers(7, 1999));
    EXPECT_FALSE(covers(7, 2001));
}

TEST_F(Spans, TheOutermostOfNestedCallsCounts) {
    ASSERT_TRUE(pm_spans_open(shared.get(), 7, 1000));
    call(7, 1100, 1500);
    EXPECT_TRUE(covers(7, 1600));
    pm_spans_close(shared.get(), {7, 1000, 2000}, true, true);
    EXPECT_EQ(shared->written, 1U);
    EXPECT_TRUE(covers(7, 1050));
    EXPECT_FALSE(covers(7, 2001));
}

TEST_F(Spans, CallsThatNeverEndFillAFixedTableAndOthersStillShow) {
    const uint64_t room = uint64_t{PM_SPAN_BUCKETS} * PM_SPAN_BUCKET_SIZE;
    for (uint64_t thread = 1; thread <= room + 5; thread++) {
        pm_spans_open(shared.get(), thread, 1000);
    }
    EXPECT_EQ(losses().crowded, 5U);
    EXPECT_TRUE(covers(room, 5000));
    call(2 * room, 2000, 3000);
    EXPECT_TRUE(covers(2 * room, 2500));
}

TEST_F(Spans, WhatIsOverwrittenOrForgottenIsCounted) {
    uint64_t time = 1000;
    auto make_calls = [&](uint64_t count) {
        for (uint64_t i = 0; i < count; i++, time += 2 * threshold) {
            call(7, time, time + threshold);
        }
        pm_span_reader_catch_up(reader.get());
    };
    make_calls(PM_SPAN_RING_SIZE - 1);
    EXPECT_TRUE(covers(7, 1001));
    EXPECT_EQ(losses().overwritten, 0U);
    make_calls(PM_SPAN_RING_SIZE + 9);
    EXPECT_EQ(losses().overwritten, 10U);
    EXPECT_FALSE(covers(7, 1001));
    EXPECT_EQ(losses().forgotten, 1U);
    EXPECT_TRUE(covers(7, time - 2 * threshold));
}
