#include <array>
#include <map>
#include <memory>

#include "support/support.h"

#include "profile/filter.h"
#include "profile/sum.h"

namespace {

constexpr uint64_t MS = 1000000;
using Profile = std::unique_ptr<pm_profile, void (*)(pm_profile *)>;
using Weights = std::map<std::string, uint64_t>;

pm_profile_event cpu(uint64_t period, const char *name = "cpu") {
    return {name, PM_PERIOD_SAMPLES, period, PM_PERIOD_NANOSECONDS};
}

// Of one second, with a stack of one frame for each weight.
Profile make(const pm_profile_event &event, const Weights &weights, int64_t start = 0) {
    Profile profile(pm_profile_new(PM_DETAIL_TIME | PM_DETAIL_EVENTS), pm_profile_free);
    pm_profile_add_event(profile.get(), &event);
    profile->start_time = start;
    profile->duration = 1000 * MS;
    for (const auto &[name, weight] : weights) {
        pm_frame_spec spec = {.name = name.c_str(), .kind = PM_FRAME_NATIVE};
        uint32_t frame = pm_profile_add_frame(profile.get(), &spec);
        uint32_t node = pm_profile_add_node(profile.get(), PM_ROOT, frame);
        pm_profile_add_count(profile.get(), {.node = node, .samples = 1, .weight = weight}, 5 * MS);
    }
    pm_profile_assess(profile.get());
    return profile;
}

// By `event name@millisecond`.
Weights weights_of(const Profile &profile) {
    Weights weights;
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count &count = g_array_index(profile->counts, pm_count, i);
        uint32_t frame = pm_tree_node(&profile->tree, count.node).frame;
        weights[std::string(pm_profile_event_at(profile.get(), count.event)->name) + " " +
                pm_profile_spec(profile.get(), frame).name + "@" +
                std::to_string(count.slice * profile->slice_width / MS)] += count.weight;
    }
    return weights;
}

std::string add(const Profile &sum, const Profile &other) {
    g_autoptr(GError) error = nullptr;
    return pm_profile_add(sum.get(), other.get(), &error) ? "" : error->message;
}

TEST(Sum, ProfilesWithoutAStartFollowEachOther) {
    Profile sum = make(cpu(MS), {{"a", 1}});
    ASSERT_EQ(add(sum, make(cpu(MS + 9, "cpu-clock:u"), {{"a", 2}, {"b", 3}})), "");
    EXPECT_EQ(weights_of(sum), (Weights{{"cpu a@5", 1}, {"cpu a@1005", 2}, {"cpu b@1005", 3}}));
    EXPECT_EQ(sum->duration, 2000 * MS);
}

TEST(Sum, OthersKeepTheirPlacesInAnyOrder) {
    Profile sum = make(cpu(MS), {{"late", 1}}, 9000 * MS);
    ASSERT_EQ(add(sum, make(cpu(MS), {{"early", 1}}, 2000 * MS)), "");
    EXPECT_EQ(weights_of(sum), (Weights{{"cpu early@5", 1}, {"cpu late@7005", 1}}));
    EXPECT_EQ(sum->start_time, 2000 * static_cast<int64_t>(MS));
    EXPECT_EQ(sum->duration, 8000 * MS);
}

TEST(Sum, NoTimeDriftsWhenEachStartsEarlierThanTheLast) {
    constexpr int64_t latest = 9000 * MS;
    Profile sum = make(cpu(MS), {{"late", 1}}, latest);
    for (int64_t i = 1; i <= 1000; i++) {
        ASSERT_EQ(add(sum, make(cpu(MS), {}, latest - i * static_cast<int64_t>(MS) * 3 / 2)), "");
    }
    EXPECT_EQ(weights_of(sum), (Weights{{"cpu late@1505", 1}}));
    EXPECT_EQ(sum->start_time, latest - 1500 * static_cast<int64_t>(MS));
}

TEST(Sum, StartsMayBeYearsApart) {
    constexpr int64_t year = MS * 1000 * 3600 * 24 * 365;
    Profile sum = make(cpu(MS), {{"late", 1}}, 3 * year);
    ASSERT_EQ(add(sum, make(cpu(MS), {{"early", 1}}, year)), "");
    uint64_t late = g_array_index(sum->counts, pm_count, 0).slice * sum->slice_width;
    EXPECT_NEAR(static_cast<int64_t>(late) + sum->start_time - 3 * year, 0, sum->slice_width);
}

TEST(Sum, SamplesAtOtherRatesBecomeTime) {
    Profile sum = make(cpu(MS), {{"a", 10}});
    ASSERT_EQ(add(sum, make(cpu(10 * MS), {{"b", 1}})), "");
    EXPECT_EQ(weights_of(sum), (Weights{{"cpu a@5", 10 * MS}, {"cpu b@1005", 10 * MS}}));
    EXPECT_EQ(pm_profile_event_at(sum.get(), 0)->unit, PM_PERIOD_NANOSECONDS);
}

TEST(Sum, TheTotalsAreThoseOfAllItsCounts) {
    // Two events that both go to `cpu`, of which only the second needs another unit.
    Profile other = make(cpu(MS, "cpu-clock:u"), {{"a", 2}, {PM_NAME_UNKNOWN, 3}});
    pm_profile_event slower = cpu(10 * MS, "cpu-clock:k");
    pm_profile_add_event(other.get(), &slower);
    pm_profile_add_count(other.get(),
                         {.node = 1, .event = 1, .restored = true, .samples = 1, .weight = 4}, 0);
    pm_profile_assess(other.get());

    Profile sum = make(cpu(MS), {{PM_NAME_UNKNOWN, 1}});
    ASSERT_EQ(add(sum, other), "");
    const pm_profile_event *event = pm_profile_event_at(sum.get(), 0);
    for (const char *when : {"as added", "assessed anew"}) {
        EXPECT_EQ(
            (std::array{event->samples, event->weight, event->restored, event->doubts.unknown}),
            (std::array<uint64_t, 4>{4, 46 * MS, 1, 3}))
            << when;
        pm_profile_assess(sum.get());
    }
}

TEST(Sum, EventsAndUnitsAreNeverMixed) {
    Profile sum = make(cpu(MS), {{"a", 1}});
    ASSERT_EQ(add(sum, make({"alloc", PM_PERIOD_BYTES}, {{"a", 64}})), "");
    EXPECT_EQ(weights_of(sum), (Weights{{"cpu a@5", 1}, {"alloc a@1005", 64}}));
    EXPECT_THAT(add(sum, make({"alloc", PM_PERIOD_SAMPLES}, {{"a", 1}})),
                HasSubstr("in bytes and one in samples"));
}

TEST(Filter, OnlyStarsAndAnchorsAreSpecial) {
    const std::map<std::string, Args> matches = {
        {"Outer$", {"Outer$Inner.run"}},
        {"run$", {"Outer$Inner.run"}},
        {"is?", {"is?"}},
        {"^i*t$", {"ist"}},
        {"r.r", {"Outer$Inner.run"}},
        {"^run", {}},
    };
    for (const auto &[pattern, names] : matches) {
        Profile profile = make(cpu(MS), {{"Outer$Inner.run", 1}, {"is?", 1}, {"ist", 1}});
        const char *include[] = {pattern.c_str(), nullptr};
        pm_profile_filter(profile.get(), include, nullptr, 0);
        Weights expected;
        for (const std::string &name : names) {
            expected["cpu " + name + "@5"] = 1;
        }
        EXPECT_EQ(weights_of(profile), expected) << pattern;
    }
}

} // namespace
