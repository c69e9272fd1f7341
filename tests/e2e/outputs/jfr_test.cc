// Flight Recorder files, as the JDK reads them.
#include "examples.h"

#include <map>

using testing::ContainsRegex;
using testing::Pair;

namespace {

Profile every_event() {
    Profile profile = service_profile();
    uint32_t main = profile.thread(7, 8, "main");
    Path run{{"java", PM_FRAME_PROCESS}, own("Main.run(int, java.lang.String[])", 3)};
    profile.event("off-cpu", PM_PERIOD_NANOSECONDS, 7 * millisecond).add(run, 3, main, second);
    profile.event("live", PM_PERIOD_BYTES, 1000)
        .add(run + Path{{"new java.lang.String[][]", PM_FRAME_LABEL}}, 2, main, second);
    profile.event("native-memory", PM_PERIOD_BYTES, 4096).add(run + Path{{"malloc"}}, 5, main);
    profile.event("trace", PM_PERIOD_NANOSECONDS, 3 * millisecond).add(run, 4, main, second);
    profile.event("page-faults").add(run + Path{{hostile_name}}, 9, main);
    return profile;
}

// The output of JfrTotals: each type's number of events and the sum of its amounts.
std::map<std::string, std::string> totals(const Jdk &jdk, const std::string &path) {
    std::map<std::string, std::string> found;
    Args command{jdk.tool("java"), "-Xshare:auto", "-XX:TieredStopAtLevel=1",
                 source_path("tests/e2e/outputs/JfrTotals.java"), path};
    for (const std::string &line : split(run_ok(command).out)) {
        found[line.substr(0, line.find(' '))] = line.substr(line.find(' ') + 1);
    }
    return found;
}

std::string print(const std::string &path, const std::string &types) {
    return run_ok(
               {default_jdk().tool("jfr"), "print", "--stack-depth", "20", "--events", types, path},
               {.env = {"TZ=UTC"}})
        .out;
}

} // namespace

TEST(Jfr, TheOldestAndTheNewestReaderFindEveryEventWithItsTotal) {
    TempDir dir;
    std::string path = dir.write("all.jfr", every_event().write("jfr"));
    for (const Jdk &jdk : {require_jdk(11), default_jdk()}) {
        EXPECT_THAT(
            totals(jdk, path),
            testing::UnorderedElementsAre(
                Pair("jdk.ExecutionSample", "30000 0"),
                Pair("profiler.WallClockSample", "4 1857000000000"),
                Pair("jdk.ObjectAllocationSample", "15 1500000000"),
                Pair("jdk.JavaMonitorEnter", "1 200000000"), Pair("jdk.OldObjectSample", "2 2000"),
                Pair("profiler.LiveObject", "2 2000"), Pair("profiler.Malloc", "5 20480"),
                Pair("jdk.MethodTrace", "4 12000000"), Pair("jdk.GCPhasePause", "20 215000000"),
                Pair("perfmap.Sample", "2 21000009")));
    }
}

TEST(Jfr, EventsHaveTheirTimeThreadClassAndStack) {
    TempDir dir;
    std::string text = print(dir.write("all.jfr", every_event().write("jfr")),
                             "JavaMonitorEnter,LiveObject,perfmap.Sample");
    // The profile starts at 22:13:20, and the wait 400 s later.
    EXPECT_THAT(text, ContainsRegex("startTime = 22:19:59.999[^\n]*\n  duration = 200 ms\n"
                                    "  monitorClass = com.example[a-z.]*Till"));
    EXPECT_THAT(text, ContainsRegex("eventThread = \"http-worker-1\"[^\n]*\n  stackTrace = .\n"
                                    " *com[a-z.]*Cart.total.. line: 96\n"
                                    " *com[a-z.]*Handler.handle.. line: 20\n"));
    EXPECT_THAT(text, HasSubstr("objectClass = java.lang.String[][]"));
    EXPECT_THAT(text, HasSubstr("Main.run(int, String[]) line: 3"));
    EXPECT_THAT(text, HasSubstr("event = \"page-faults\""));
}

TEST(Jfr, AConcurrentLockIsAParkAndNothingIsAValidFile) {
    TempDir dir;
    Profile profile = detailed_profile().event("lock", PM_PERIOD_NANOSECONDS, 5 * millisecond);
    profile.add(
        {java("a.B.run"), {"lock java.util.concurrent.locks.ReentrantLock", PM_FRAME_LABEL}}, 1, 0,
        second);
    EXPECT_THAT(
        print(dir.write("park.jfr", profile.write("jfr")), "ThreadPark"),
        ContainsRegex("duration = 5.00 ms\n  parkedClass = java.util.concurrent.locks.Ree"));
    EXPECT_EQ(print(dir.write("empty.jfr", Profile().write("jfr")), "*"), "");
}

TEST(Jfr, WeightsWithoutCountsDoNotBecomeAsManyEvents) {
    Profile profile = Profile().add({java("a.B.run")}, UINT64_MAX / 2).uncounted();
    EXPECT_LT(profile.write("jfr").size(), 10000000U);
}
