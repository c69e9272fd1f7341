// The sampler at work on target/target.c, seen as records.
#pragma once

#include "sampler/sampler.h"
#include "support/support.h"

// It is ready for orders when the constructor returns, and can load the equal libraries 1 and 2.
class Target {
  public:
    explicit Target(const Args &command = {SAMPLED_TARGET});
    // Waits until the order has been carried out.
    void tell(const std::string &verb, long number);
    uint32_t pid() const {
        return static_cast<uint32_t>(process_.pid());
    }

  private:
    TempDir dir_;
    Process process_;
    int orders_ = 0;
};

struct SamplingOptions {
    std::string events = PM_EVENT_CPU;
    pm_sampler_settings settings = {};
    std::string cgroup;
};

// The message with which a sampler refuses the options, or "".
std::string refusal_of(const SamplingOptions &options);

class Sampling {
  public:
    using Predicate = std::function<bool(const pm_record &)>;

    // It is sampling when the constructor returns.
    explicit Sampling(const SamplingOptions &options, const std::vector<uint32_t> &pids = {});
    ~Sampling();
    Sampling(const Sampling &) = delete;
    Sampling &operator=(const Sampling &) = delete;

    void add(uint32_t pid);
    // These two read all records up to the time that they return.
    uint64_t cut();
    uint64_t stop();

    std::vector<const pm_record *> where(pm_record_kind kind, const Predicate &keep = {}) const;
    // The sum of the periods of an event's samples.
    double weight(const std::string &event, const Predicate &keep = {}) const;
    std::string warnings();

    pm_recording *recording = pm_recording_new();
    pm_sampler *sampler = nullptr;
    uint64_t started = 0;
    std::vector<pm_record *> records;

  private:
    pm_read_status read_up_to(uint64_t horizon);
};

// Sets PERFMAP_SAMPLER for the test, and ends it if the machine lacks the level.
class LevelTest : public testing::TestWithParam<pm_sampler_level> {
  protected:
    void SetUp() override;
    void TearDown() override;
    static bool has_bpf() {
        return GetParam() == PM_SAMPLER_BPF;
    }
};

std::string level_test_name(const testing::TestParamInfo<pm_sampler_level> &info);
#define ON_BOTH_LEVELS(fixture)                                                                    \
    INSTANTIATE_TEST_SUITE_P(, fixture, testing::Values(PM_SAMPLER_BPF, PM_SAMPLER_RINGS),         \
                             level_test_name)
