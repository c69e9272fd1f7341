#include "output/amount.h"
#include "output/summary.h"
#include "profiles.h"

using testing::ContainsRegex;
using testing::ElementsAre;

TEST(Text, CountsARecursiveMethodOnceAndAllTiersAsOne) {
    Profile profile;
    Frame process{"java", PM_FRAME_PROCESS};
    profile.add({process, java("f"), {"f", PM_FRAME_INLINED}, java("g")}, 30)
        .add({process, {"f", PM_FRAME_INTERPRETED}}, 10)
        .add({process, {"g", PM_FRAME_KERNEL}}, 60);
    EXPECT_EQ(profile.write("text"), "100 samples; unit: samples\n\n"
                                     "  SELF%   SELF   TOTAL%  TOTAL  METHOD\n"
                                     " 60.00%     60   60.00%     60  g_[k]\n"
                                     " 30.00%     30   30.00%     30  g\n"
                                     " 10.00%     10   40.00%     40  f\n");
}

TEST(Text, AShortTableStillShowsTheLargestCaller) {
    Profile profile;
    profile.add({java("main"), java("a")}, 3).add({java("main"), java("b")}, 2);
    std::string text = profile.write("text", {.top = 1});
    EXPECT_THAT(text, ContainsRegex("3  a\n.*largest totals.*5  main\n\n1 more"));
}

TEST(Amount, HasThreeDigitsAndItsUnit) {
    const std::pair<uint64_t, const char *> times[] = {{0, "0"},
                                                       {999, "999 ns"},
                                                       {999499, "999 us"},
                                                       {999500, "1 ms"},
                                                       {340000000, "340 ms"},
                                                       {67607169708, "67.6 s"},
                                                       {12345600000000, "12346 s"}};
    for (auto [weight, text] : times) {
        EXPECT_STREQ(pm_amount_of(weight, PM_PERIOD_NANOSECONDS).text, text);
    }
    EXPECT_STREQ(pm_amount_of(1200000000, PM_PERIOD_BYTES).text, "1.2 GB");
    EXPECT_STREQ(pm_amount_of(UINT64_MAX, PM_PERIOD_BYTES).text, "18446744 TB");
    EXPECT_STREQ(pm_amount_of(123456, PM_PERIOD_SAMPLES).text, "123456");
}

static Path waiting(Path callers) {
    for (const Frame &frame :
         {java("java.util.concurrent.locks.LockSupport.park"), Frame{"Parker::park", PM_FRAME_JVM},
          Frame{"__pthread_cond_wait"}, Frame{"schedule", PM_FRAME_KERNEL}}) {
        callers.push_back(frame);
    }
    return callers;
}

TEST(Text, RanksWaitsByTheApplicationsInnermostFrameAndIdleThreadsApart) {
    Frame pay = java("shop.Cart.pay");
    Frame get = java("java.util.concurrent.FutureTask.get");
    Profile profile;
    profile.event("off-cpu", PM_PERIOD_NANOSECONDS, 10000000)
        .add(waiting({java("shop.Main.main"), pay, get}), 30)
        .add({java("shop.Main.main"), pay, {PM_NAME_WAITING_FOR_CPU, PM_FRAME_LABEL}}, 4)
        .add(waiting({java("java.util.concurrent.ThreadPoolExecutor.getTask")}), 800)
        .add({{"VMThread::loop", PM_FRAME_JVM}, {"Monitor::wait", PM_FRAME_JVM}, {"futex"}}, 166);
    std::string text = profile.write("text");
    EXPECT_THAT(text, HasSubstr("unit: nanoseconds (10 s in all)"));
    EXPECT_THAT(text, HasSubstr("CALLEE\n  3.40%   340 ms    3.40%   340 ms  shop.Cart.pay -> "
                                "java.util.concurrent.FutureTask.get\n\nWith none"));
    EXPECT_THAT(text, ContainsRegex("idle threads:\n 80.00% [^\n]*getTask -> [^\n]*park\n"
                                    " 16.60% [^\n]*VMThread::loop -> Monitor::wait\n\n"
                                    "States:\n[^\n]* 40 ms  .waiting for CPU.\n"));
}

TEST(Text, HoldsEveryEventWithItsOwnTotal) {
    Profile profile;
    profile.event("cpu").add({java("a.B.spin")}, 7);
    profile.event("lock", PM_PERIOD_NANOSECONDS);
    profile.event("alloc", PM_PERIOD_BYTES, 400000000)
        .add({java("a.B.grow"), java("java.util.Arrays.copyOf"), {"new int[]", PM_FRAME_LABEL}}, 3);
    std::string text = profile.write("text");
    EXPECT_THAT(text, ContainsRegex("^7 samples of cpu.*100.00% +7  a.B.spin\n\n\n0 samples of lock"
                                    "[^\n]*\n\n\n3 samples of alloc"));
    EXPECT_THAT(text,
                ContainsRegex("CALLEE\n100.00% +1.2 GB [^\n]* a.B.grow -> [^\n]*\n\nClasses:\n"
                              "[^\n]*1.2 GB  new int"));
    EXPECT_EQ(profile.write("folded"), "a.B.spin_[j] 7\n");
    profile.get()->shown = 2;
    EXPECT_THAT(profile.write("svg"), HasSubstr("all (1.2 GB, 100.00%)"));
}

static std::vector<std::string> summary(pm_recorder recorder) {
    Profile profile;
    profile.add({{PM_NAME_INTERPRETED}}, 50).add({{PM_NAME_TRUNCATED}}, 1).add({{"f"}}, 49);
    profile.get()->quality.lost = 25;
    profile.get()->recorder = recorder;
    pm_profile_note(profile.get(), "A note.");
    g_auto(GStrv) lines = pm_summary_lines(profile.assessed());
    return {lines, lines + g_strv_length(lines)};
}

TEST(Summary, GivesARemedyOnlyForALargeShare) {
    EXPECT_THAT(
        summary(PM_RECORDER_PERF),
        ElementsAre("100 samples; unit: samples",
                    "25 lost, 0.0% unknown, 0.0% ambiguous, 50.0% interpreted, 1.0% truncated",
                    HasSubstr("--call-graph dwarf"),
                    ContainsRegex("20.0% of the samples were lost.*-m"), "A note."));
}

TEST(Summary, NeverSendsRecordsUserToRecordOrToPerf) {
    std::string text = join(summary(PM_RECORDER_PERFMAP), "\n");
    EXPECT_THAT(text, HasSubstr("50.0% of the samples have an interpreted frame"));
    EXPECT_THAT(text, Not(ContainsRegex("record|perf|-m")));
}
