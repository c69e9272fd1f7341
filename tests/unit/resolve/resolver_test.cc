#include <random>

#include "unit/resolve/scene.h"

#include "resolve/address_space.h"
#include "resolve/callers.h"

namespace {

using Chains = Scene;

TEST_F(Chains, ReturnAddressesBelongToTheCallBeforeThem) {
    start({"LA;::a", "LB;::b"});
    sample({START, at(1, 0), at(1, 0)});
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a;B.b"), 1}}));
}

TEST_F(Chains, JunkAndMissingRootsEndAtTruncated) {
    start({"LA;::a", "LB;::b"});
    sample({START, at(0), 0xdead0000, at(1)});
    sample({at(0), at(1)});
    sample({START, at(0), 0xdead0000});
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{"java;[truncated];B.b", 1},
                                              {"java;[truncated];A.a;B.b", 1},
                                              {"java;[truncated];[unknown]", 1}}));
    EXPECT_EQ(shown_event(profile.get()).doubts.truncated, 3U);
    EXPECT_EQ(shown_event(profile.get()).doubts.unknown, 1U);
}

TEST_F(Chains, AChainAtTheKernelsLimitIsTruncated) {
    start({"LA;::a"});
    sample(std::vector<uint64_t>(127, START));
    sample(std::vector<uint64_t>(126, START));
    Profile profile = take();
    EXPECT_EQ(shown_event(profile.get()).doubts.truncated, 1U);
    EXPECT_THAT(notes_of(profile.get()), HasSubstr("limit of 127 frames"));
}

TEST_F(Chains, TheOneCandidateForASkippedCallerIsRestored) {
    start({"LA;::a", "LB;::b", "LC;::c", "vtable stub"});
    for (int i = 0; i < PM_CALLS_CONVINCING; i++) {
        sample({START, at(0), at(3)});
        sample({START, at(0), at(1), at(2)});
    }
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("A.a;B.b;vtable stub"), PM_CALLS_CONVINCING},
                                              {rooted("A.a;B.b;C.c"), PM_CALLS_CONVINCING}}));
    EXPECT_EQ(shown_event(profile.get()).restored, PM_CALLS_CONVINCING);
}

TEST_F(Chains, TheStubThatLinksACallIsNoSecondCandidate) {
    start({"LA;::a", "LB;::b", "resolve_static_call", "vtable stub"});
    sample({START, at(0), at(2), at(1, 64)});
    for (int i = 0; i < PM_CALLS_CONVINCING; i++) {
        sample({START, at(0), at(3)});
        sample({START, at(0), at(1)});
    }
    EXPECT_EQ(lines_of(take().get())[rooted("A.a;B.b;vtable stub")], PM_CALLS_CONVINCING);
}

TEST_F(Chains, ACandidateThatWasSeldomSeenMayBeOneOfSeveral) {
    start({"LA;::a", "LB;::b", "vtable stub"});
    sample({START, at(0), at(1)});
    sample({START, at(0), at(2)});
    EXPECT_EQ(lines_of(take().get()),
              (Lines{{rooted("A.a;B.b"), 1}, {rooted("A.a;[unknown caller];vtable stub"), 1}}));
}

TEST_F(Chains, NoCandidateOrSeveralLeaveTheCallerUnknown) {
    start({"LA;::a", "LB;::b", "LC;::c", "vtable stub"});
    sample({START, at(0), at(1)});
    sample({START, at(0), at(2)});
    sample({START, at(0), at(3)});
    sample({START, at(0, 32), at(3)});
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a;B.b"), 1},
                                             {rooted("A.a;C.c"), 1},
                                             {rooted("A.a;[unknown caller];vtable stub"), 2}}));
}

// Enough samples for the second thread, on more threads than there are slots, each sharing a random
// part of its previous stack.
TEST_F(Chains, RandomStacksAreCountedExactly) {
    std::vector<std::string> names;
    names.reserve(8);
    for (int i = 0; i < 8; i++) {
        names.push_back("LM;::m" + std::to_string(i));
    }
    options.detail = PM_DETAIL_LINES | PM_DETAIL_OWNERS | PM_DETAIL_TIME;
    start(names);
    std::mt19937 random(7); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
    std::map<uint32_t, std::vector<uint64_t>> stacks;
    Lines expected;
    for (int i = 0; i < 40000; i++) {
        uint32_t tid = PID + random() % 4 * 512;
        std::vector<uint64_t> &stack = stacks[tid];
        stack.resize(random() % (std::min<size_t>(stack.size(), 20) + 1));
        for (uint64_t added = 1 + random() % 4; added > 0; added--) {
            stack.push_back(random() % 50 == 0 && added > 1 ? 0xbad
                                                            : at(random() % 8, 1 + random() % 3));
        }
        std::string line = "java;[libstart.so]";
        for (uint64_t address : stack) {
            line = address == 0xbad ? "java;[truncated]"
                                    : line + ";M.m" + std::to_string((address - CODE) / 256);
        }
        expected[line]++;
        std::vector<uint64_t> whole = stack;
        whole.insert(whole.begin(), START);
        now += 100000;
        sample(whole, PID, tid);
    }
    EXPECT_TRUE(lines_of(take().get()) == expected);
}

using Processes = Scene;

TEST_F(Processes, AForkInheritsMappingsAndAnExecDropsThem) {
    options.detail = PM_DETAIL_PIDS;
    start({});
    add(PM_RECORD_FORK, PID + 1, PID + 1, {.fork = {PID, PID}});
    sample({START}, PID + 1, PID + 1);
    rename(PID + 1, PID + 1, "sh", true);
    sample({START}, PID + 1, PID + 1);
    sample({START});
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java-5000000;[libstart.so]", 1},
                                             {"java-5000001;[libstart.so]", 1},
                                             {"sh-5000001;[truncated];[unknown]", 1}}));
}

TEST_F(Processes, AnAddressMeansWhatWasMappedAtTheTime) {
    start({});
    sample({START, START});
    map_code(PID, 0x1000, 0x1000, "/missing/libnext.so");
    sample({START, START});
    map_code(PID, 0x1000, 0x1000, "/missing/data", false);
    sample({START, START});
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java;[libstart.so];[libstart.so]", 1},
                                             {"java;[libnext.so];[libnext.so]", 1},
                                             {"java;[truncated];[unknown]", 1}}));
}

TEST_F(Processes, APathNeedNotBeUtf8) {
    start({});
    map_code(PID, 0x1000, 0x1000, "/missing/jit-caf\xe9 au lait\xfc");
    sample({START});
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java;[jit-caf\uFFFD au lait\uFFFD]", 1}}));
}

TEST_F(Processes, ThreadsGoByTheirNameAtTheTime) {
    options.detail = PM_DETAIL_THREADS;
    start({});
    add(PM_RECORD_FORK, PID, PID + 1, {.fork = {PID, PID}});
    sample({START}, PID, PID + 1);
    rename(PID, PID + 1, "GC\033[2J");
    sample({START}, PID, PID + 1);
    rename(PID, PID + 1, "pm~AAAABBBBCCCC");
    sample({START}, PID, PID + 1);
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java;[java];[libstart.so]", 1},
                                             {"java;[GC?[2J];[libstart.so]", 1},
                                             {"java;[perfmap-clock];[libstart.so]", 1}}));
}

TEST(AddressSpace, AgreesWithAnArrayOfEveryAddress) {
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
    pm_address_space space = {};
    std::vector<int64_t> offsets(200, -1);
    for (int round = 0; round < 2000; round++) {
        uint64_t start = random() % 150;
        pm_region region = {start, start + random() % 50, random() % 1000, nullptr};
        bool executable = random() % 4 != 0;
        pm_address_space_map(&space, region, executable);
        for (uint64_t address = region.start; address < region.end; address++) {
            offsets[address] =
                executable ? static_cast<int64_t>(address - start + region.offset) : -1;
        }
        for (uint64_t address = 0; address < offsets.size(); address++) {
            const pm_region *found = pm_address_space_find(&space, address);
            ASSERT_EQ(found ? static_cast<int64_t>(address - found->start + found->offset) : -1,
                      offsets[address]);
        }
    }
    pm_address_space_clear(&space);
}

using Counting = Scene;

TEST_F(Counting, TheFirstEventWithSamplesIsCountedAlone) {
    add_event("dummy");
    add_event("cycles:u");
    add_event("page-faults");
    start({"LA;::a", "LB;::b"});
    event = 2;
    sample({START, at(1)});
    event = 1;
    sample({START, at(0)});
    event = 2;
    sample({START, at(1)});
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("A.a"), 1}}));
    EXPECT_STREQ(shown_event(profile.get()).name, "cycles:u");
    EXPECT_THAT(notes_of(profile.get()), HasSubstr("page-faults (2 samples)"));
}

TEST_F(Counting, WhatIsLeftOutIsCountedForEachIntervalAlone) {
    add_event("cpu");
    add_event("page-faults");
    start({});
    for (int interval = 0; interval < 3; interval++) {
        for (uint32_t each : {0, 1, 1}) {
            event = each;
            sample({START});
        }
        EXPECT_THAT(notes_of(take().get()), HasSubstr("page-faults (2 samples)"));
    }
    EXPECT_THAT(notes_of(take().get()), Not(HasSubstr("left out")));
}

TEST_F(Counting, EachEventKeepsItsOwnUnit) {
    options.detail = PM_DETAIL_EVENTS;
    recording->recorder = PM_RECORDER_PERFMAP;
    add_event("lock")->weighted = true;
    add_event("cpu");
    add_event("alloc", PM_PERIOD_BYTES)->weighted = true;
    start({"LA;::a"});
    for (uint32_t each : {2, 1, 2}) {
        event = each;
        sample({START, at(0)});
    }
    Profile profile = take();
    ASSERT_EQ(profile->events->len, 3U);
    EXPECT_STREQ(shown_event(profile.get()).name, "cpu");
    EXPECT_EQ(shown_event(profile.get()).period, 1000U);
    EXPECT_EQ(lines_of(profile.get(), 0), Lines{});
    EXPECT_EQ(lines_of(profile.get(), 1), (Lines{{rooted("A.a"), 1}}));
    EXPECT_EQ(lines_of(profile.get(), 2), (Lines{{rooted("A.a"), 2000}}));
    EXPECT_EQ(pm_profile_event_at(profile.get(), 2)->unit, PM_PERIOD_BYTES);
    EXPECT_EQ(notes_of(profile.get()).find("left out"), std::string::npos);
}

TEST_F(Counting, ASummedSampleCountsAsMany) {
    start({"LA;::a"});
    sample({START, at(0)});
    period = 7000;
    send({.count = 7}, {START, at(0)});
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a"), 8}}));
}

TEST_F(Counting, FromAndToCutAWaitThatReachesPastThem) {
    options.from = SECOND;
    options.to = 3 * SECOND;
    pm_event *wall = add_event("wall");
    wall->weighted = wall->elapsed = true;
    start({"LA;::a", "LB;::b"});
    pm_resolver_advance(resolver, now);
    now += period = SECOND * 3 / 2;
    sample({START, at(0)});
    now += period = 5 * SECOND;
    sample({START, at(1)});
    EXPECT_EQ(lines_of(take().get()),
              (Lines{{rooted("A.a"), SECOND / 2}, {rooted("B.b"), SECOND * 3 / 2}}));
}

TEST_F(Counting, FromCutsOnlyAtItsOwnTimeAndNotAtEachInterval) {
    options.from = SECOND;
    pm_event *wall = add_event("wall");
    wall->weighted = wall->elapsed = true;
    start({"LA;::a"});
    pm_resolver_advance(resolver, now);
    pm_resolver_advance(resolver, now += 3 * SECOND);
    take();
    now += SECOND;
    period = 4 * SECOND;
    sample({START, at(0)});
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a"), 3 * SECOND}}));
}

TEST_F(Counting, AnUnknownEventIsAnErrorThatListsTheOthers) {
    options.event = "cycles";
    start({});
    sample({START});
    EXPECT_THAT([&] { take(); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("cpu-clock (1 samples)")));
}

TEST_F(Counting, UnequalPeriodsAreTheWeight) {
    start({"LA;::a"});
    sample({START, at(0)});
    period = 500;
    sample({START, at(0)});
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("A.a"), 1500}}));
    EXPECT_EQ(shown_event(profile.get()).unit, PM_PERIOD_NANOSECONDS);
}

TEST_F(Counting, AFewMissedTicksDoNotChangeTheUnit) {
    start({"LA;::a"});
    for (int i = 0; i < 100; i++) {
        period = i % 50 == 0 ? 3000 : 1000;
        sample({START, at(0)});
    }
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a"), 100}}));
}

TEST_F(Counting, FromAndToCountFromTheFirstSample) {
    options.from = SECOND;
    options.to = 3 * SECOND;
    start({"LA;::a", "LB;::b", "LC;::c", "LD;::d"});
    for (uint64_t i = 0; i < 4; i++, now += SECOND) {
        sample({START, at(i)});
    }
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("B.b"), 1}, {rooted("C.c"), 1}}));
    EXPECT_EQ(profile->duration, 2 * SECOND);
}

TEST_F(Counting, AWaitIsSplitBetweenTheProfilesThatItSpans) {
    options.off_cpu = true;
    options.detail = PM_DETAIL_TIME;
    start({"LA;::a"});
    sample({START, at(0)});
    add(PM_RECORD_SWITCH, PID, PID, {.context_switch = {.out = true}});
    for (int i = 0; i < 2; i++) {
        pm_resolver_advance(resolver, now += SECOND);
        Profile profile = take();
        EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("A.a"), SECOND}}));
    }
    now += SECOND / 2;
    add(PM_RECORD_SWITCH, PID, PID);
    pm_resolver_advance(resolver, now += SECOND);
    EXPECT_EQ(lines_of(take().get()), (Lines{{rooted("A.a"), SECOND / 2}}));
}

} // namespace
