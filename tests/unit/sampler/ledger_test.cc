// The weights of waits, on a made-up thread whose true times are known.
#include "sampler/ledger.h"
#include "support/support.h"

namespace {

constexpr uint64_t MILLISECOND = 1000000;

// A stretch of the thread's loop. Site 0 runs, and any other is a wait.
struct Phase {
    uint64_t site;
    uint64_t length;
};

class Ledger : public testing::Test {
  protected:
    void SetUp() override {
        pm_sampler_settings settings = {.events = events};
        pm_sampler_ability ability = {PM_SAMPLER_RINGS};
        plan = pm_sampling_plan_new(&settings, &ability, nullptr);
        outbox = pm_outbox_new(plan->recording);
        ledger = pm_wait_ledger_new(plan, outbox);
    }
    void TearDown() override {
        pm_wait_ledger_free(ledger);
        pm_outbox_free(outbox);
        pm_sampling_plan_free(plan);
    }

    void see(uint64_t site, uint64_t now, uint64_t running) {
        pm_record record = {.kind = PM_RECORD_SAMPLE, .pid = 1, .tid = 1, .time = now};
        record.sample.user = reinterpret_cast<const uint8_t *>(&site);
        record.sample.user_depth = 1;
        record.sample.labels.state = PM_THREAD_BLOCKED;
        pm_wait_ledger_begin(ledger, &record, {running, 0});
    }

    // Sweeps over the loop, and overlooks a wait with the chance `missed`. Returns each site's
    // share of the time.
    std::map<uint64_t, double> shares(const std::vector<Phase> &loop, double missed) {
        std::mt19937 random(1);
        uint64_t now = 0;
        uint64_t phase_start = 0;
        uint64_t running = 1;
        size_t at = 0;
        for (int sweep = 0; sweep < 40000; sweep++) {
            uint64_t step = 7500000 + random() % 5000000;
            now += step;
            for (; phase_start + loop[at].length <= now; at = (at + 1) % loop.size()) {
                running += loop[at].site == 0 ? loop[at].length : 0;
                phase_start += loop[at].length;
            }
            pm_wait_ledger_begin_sweep(ledger, now);
            pm_wait_ledger_set_step(ledger, step, UINT64_MAX);
            if (loop[at].site != 0 && !std::bernoulli_distribution(missed)(random)) {
                see(loop[at].site, now, running);
            }
        }
        pm_wait_ledger_pay_all(ledger, now);
        std::map<uint64_t, double> found;
        for (pm_record record; pm_outbox_take(outbox, PM_OUTBOX_ALL, UINT64_MAX, &record);) {
            uint64_t site = 0;
            memcpy(&site, record.sample.user, sizeof site);
            found[site] += static_cast<double>(record.sample.period) / static_cast<double>(now);
        }
        return found;
    }

    char name[sizeof PM_EVENT_OFF_CPU] = PM_EVENT_OFF_CPU;
    char *events[2] = {name, nullptr};
    pm_sampling_plan *plan = nullptr;
    pm_outbox *outbox = nullptr;
    pm_wait_ledger *ledger = nullptr;
};

} // namespace

TEST_F(Ledger, MakesUpForSweepsThatOverlookHalfOfTheWaits) {
    auto found = shares({{0, 300001}, {1, 100003}, {0, 200003}, {2, 400009}}, 0.5);
    EXPECT_NEAR(found[1], 0.1, 0.005);
    EXPECT_NEAR(found[2], 0.4, 0.01);
}

TEST_F(Ledger, LeavesEachStackItsShareAtAnyLengthOfLoop) {
    for (uint64_t unit : {MILLISECOND / 7, MILLISECOND, 3 * MILLISECOND, 20 * MILLISECOND}) {
        auto found = shares({{0, 5 * unit}, {1, 2 * unit}, {0, 5 * unit}, {2, 8 * unit}}, 0);
        EXPECT_NEAR(found[1], 0.1, 0.005) << unit;
        EXPECT_NEAR(found[2], 0.4, 0.01) << unit;
        TearDown();
        SetUp();
    }
}

TEST_F(Ledger, AStalledReaderCostsCountedSamplesAndBoundedMemory) {
    std::vector<uint8_t> stack(PM_SAMPLER_MAX_STACK);
    pm_record record = {.kind = PM_RECORD_SAMPLE};
    record.sample.stack = stack.data();
    record.sample.stack_size = PM_SAMPLER_MAX_STACK;
    g_autoptr(pm_kept_record) kept = pm_kept_record_new(&record, plan->recording);
    for (int i = 0; i < 1000; i++) {
        pm_outbox_put_sample(outbox, kept, {});
    }
    uint64_t taken = 0;
    while (pm_outbox_take(outbox, PM_OUTBOX_ALL, 0, &record)) {
        taken++;
    }
    EXPECT_EQ(taken, 191U);
    EXPECT_EQ(pm_outbox_take_dropped(outbox), 1000 - taken);
    pm_outbox_put_sample(outbox, kept, {});
    EXPECT_FALSE(pm_outbox_is_empty(outbox, PM_OUTBOX_ALL));
}
