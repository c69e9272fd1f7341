#include "profiles.h"

using testing::ContainsRegex;

TEST(Comparison, FoldedScalesTheBaselineAndKeepsWhatVanished) {
    Profile before;
    before.add({java("a"), {"b", PM_FRAME_INLINED}}, 10).add({{"a"}, {"gone"}}, 20);
    Profile after;
    after.add({{"a", PM_FRAME_INTERPRETED}, java("b")}, 60).add({java("a"), {"new"}}, 40);
    EXPECT_EQ(after.compare("folded", before),
              "a_[j];b_[j] 33 60\na_[j];gone 67 0\na_[j];new 0 40\n");
}

static std::string first_row(const std::string &table) {
    return split(table.substr(table.find("METHOD\n")))[1];
}

TEST(Comparison, TheCulpritRanksAboveItsCallers) {
    auto job = [](uint64_t slow) {
        return Profile()
            .add({java("main"), java("wrap"), java("slow")}, slow)
            .add({java("main"), java("other")}, 80000);
    };
    EXPECT_THAT(first_row(job(22000).compare("text", job(20000))),
                ContainsRegex(R"(\+1.57\*.* slow$)"));
    EXPECT_THAT(job(20100).compare("text", job(20000)), HasSubstr("No change is larger"));
}

TEST(Comparison, AMethodThatCallsMoreRanksFirstToo) {
    auto job = [](uint64_t slow) {
        return Profile()
            .add({java("main"), java("slow"), java("spin")}, slow)
            .add({java("main"), java("other"), java("spin")}, 800);
    };
    EXPECT_THAT(first_row(job(300).compare("text", job(200))), ContainsRegex(" slow$"));
}

TEST(Comparison, ACallerThatWasCompiledSoonerDoesNotHideTheCulprit) {
    auto job = [](uint64_t slow, uint64_t compiled) {
        return Profile()
            .add({{PM_NAME_INTERPRETED}, java("slow")}, slow)
            .add({{PM_NAME_INTERPRETED}, java("other")}, 7500 - compiled)
            .add({java("main"), java("other")}, compiled);
    };
    EXPECT_THAT(first_row(job(2750, 6000).compare("text", job(2500, 3000))),
                ContainsRegex(" slow$"));
}

TEST(Comparison, WithoutSampleCountsNothingIsCalledRealOrNoise) {
    auto job = [](uint64_t first) { return Profile().add({{"a"}}, first).add({{"b"}}, 90909090); };
    for (const Profile &after : {job(911111110), job(911111110).uncounted()}) {
        std::string text = after.compare("text", job(111111110).uncounted());
        EXPECT_THAT(text, HasSubstr("does not say how many samples"));
        EXPECT_THAT(text, Not(ContainsRegex("[*]|No change")));
        EXPECT_THAT(after.compare("svg", job(111111110).uncounted()), Not(HasSubstr("noise")));
    }
}

TEST(Comparison, WeightsAreAsNoisyAsTheirFewSamples) {
    auto job = [](uint64_t first, uint64_t second) {
        return Profile()
            .event("off-cpu", PM_PERIOD_NANOSECONDS, 10101010)
            .add({{"a"}}, first)
            .add({{"b"}}, second);
    };
    EXPECT_THAT(job(9, 11).compare("text", job(11, 9)), HasSubstr("No change is larger"));
    EXPECT_THAT(job(900, 1100).compare("text", job(1100, 900)), HasSubstr("* marks a change"));
}

TEST(Comparison, ASmallNewMethodAmongManySamplesIsReal) {
    Profile after = Profile().add({{"old"}}, 995500).add({{"young"}}, 4500);
    EXPECT_THAT(first_row(after.compare("text", Profile().add({{"old"}}, 1000000))),
                ContainsRegex(R"(\+0.45\*.* young .new.$)"));
}

TEST(Comparison, NoiseIsGreyInTheSvg) {
    std::string svg = Profile()
                          .add({{"a"}}, 60)
                          .add({{"b"}}, 39)
                          .add({{"young"}}, 1)
                          .compare("svg", Profile().add({{"a"}}, 40).add({{"b"}}, 60));
    for (const std::string &line : split(svg)) {
        EXPECT_THAT(line, Not(ContainsRegex("points\\)</title>")));
        if (contains(line, "height=\"15\"")) {
            EXPECT_THAT(line, HasSubstr("fill=\"#e0e0e0\""));
        }
    }
    EXPECT_THAT(svg, HasSubstr("young (0.00% before"));
}

TEST(Comparison, EventsArePairedByWhatTheyMeasure) {
    Profile before;
    before.event("alloc", PM_PERIOD_BYTES, 100).add({java("a.A.make")}, 5);
    before.event("cpu-clock").add({java("a.A.spin")}, 6);
    Profile after;
    after.event("cpu").add({java("a.A.spin")}, 7);
    after.event("lock", PM_PERIOD_NANOSECONDS).add({java("a.A.wait")}, 8);
    after.event("alloc", PM_PERIOD_BYTES, 100).add({java("a.A.make")}, 9);
    std::string text = after.compare("text", before);
    EXPECT_THAT(text, ContainsRegex("6 samples of cpu-clock[^\n]*\n[^\n]*7 samples of cpu.*spin\n.*"
                                    "5 samples of alloc[^\n]*\n[^\n]*9 samples of alloc.*make\n"));
    EXPECT_THAT(text, Not(ContainsRegex("wait|.new.$")));
}

TEST(Comparison, AShortTableKeepsBothEnds) {
    Profile before;
    before.add({{"a"}}, 10).add({{"b"}}, 10).add({{"c"}}, 10).add({{"old"}}, 70);
    Profile after;
    after.add({{"a"}}, 10).add({{"b"}}, 10).add({{"c"}}, 10).add({{"young"}}, 70);
    EXPECT_THAT(after.compare("text", before, 1),
                ContainsRegex("young .new.\n *[.]{3}\n[^\n]*old .gone.\n\n3 more"));
}
