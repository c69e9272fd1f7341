// The agent in a JVM that was started without it.
#include "checks.h"

#include <algorithm>
#include <filesystem>

#include "perfmap/clock.h"
#include "perfmap/options.h"

namespace {

class Attach : public JdkTest {};
PM_ON_JDKS(Attach, 8);

// The files that the JVM has open in /tmp, where the agent's are.
size_t open_files(const Process &jvm) {
    size_t count = 0;
    for (const auto &fd : std::filesystem::directory_iterator("/proc/" + jvm.pid_text() + "/fd")) {
        std::error_code closed;
        count += contains(std::filesystem::read_symlink(fd, closed), "/perf-") ? 1 : 0;
    }
    return count;
}

long resident_kib(const Process &jvm) {
    std::string status = read_file("/proc/" + jvm.pid_text() + "/status");
    return std::stol(status.substr(status.find("RssAnon:") + strlen("RssAnon:")));
}

} // namespace

TEST_P(Attach, ReplaysWhatExistsAndFollowsUntilDetach) {
    Process jvm(jdk.java({"-Xbatch", "-XX:+PreserveFramePointer", "Turmoil", "0"}));
    await_rounds(jvm, 2);
    std::string journal = journal_path(jvm.pid());
    EXPECT_EQ(load_agent(jvm.pid(), "detach"), PM_ATTACH_NOT_RECORDING);
    EXPECT_EQ(load_agent(jvm.pid(), "nonsense"), PM_ATTACH_BAD_OPTION);
    EXPECT_FALSE(exists(journal));

    if (jdk.version == 8) { // its jcmd has no such command
        ASSERT_EQ(load_agent(jvm.pid()), PM_ATTACH_OK);
    } else {
        run_ok({jdk.tool("jcmd"), jvm.pid_text(), "JVMTI.agent_load", agent()});
    }
    EXPECT_THAT(read_file(map_path(jvm.pid())), HasSubstr("TurmoilVersionA;::shift"));
    EXPECT_THAT(read_file(map_path(jvm.pid())), HasSubstr(" Interpreter\n"));
    std::vector<std::string> names;
    Journal replayed(journal);
    for (pid_t tid : threads_named(jvm.pid(), "")) {
        const char *name = pm_jit_thread_name(replayed.jit.get(), tid, Journal::now());
        names.emplace_back(name != nullptr ? name : "");
    }
    EXPECT_THAT(names,
                testing::IsSupersetOf({"main", "a thread that was there before the attach"}));

    EXPECT_EQ(load_agent(jvm.pid()), PM_ATTACH_ALREADY);
    EXPECT_EQ(load_agent(jvm.pid(), "", dir.write("libcopy.so", read_file(agent()))),
              PM_ATTACH_ALREADY);
    EXPECT_EQ(count_clock_threads(jvm), 1);
    EXPECT_EQ(load_agent(jvm.pid(), "dottedclass"), PM_ATTACH_ALREADY);
    EXPECT_THAT(read_file(map_path(jvm.pid())), HasSubstr("Ljava.lang."));

    // The recording goes on over a detach, a gap and another attach.
    AttachedPerf perf(jvm, dir / "perf.data", {"-g"});
    for (const char *options : {"detach", "", "detach"}) {
        await_rounds(jvm, 5);
        ASSERT_EQ(load_agent(jvm.pid(), options), PM_ATTACH_OK);
    }
    std::string files = read_file(journal) + read_file(map_path(jvm.pid()));
    await_rounds(jvm, 5);
    EXPECT_TRUE(wait_until([&] { return threads_named(jvm.pid(), "perfmap-agent").empty(); }));
    EXPECT_TRUE(threads_named(jvm.pid(), PM_CLOCK_PREFIX).empty());
    EXPECT_EQ(open_files(jvm), 0);
    ASSERT_EQ(jvm.wait().status, 0);
    perf.finish();
    EXPECT_TRUE(files == read_file(journal) + read_file(map_path(jvm.pid())));

    Folded stacks = resolve(dir / "perf.data", {"--threads"});
    Verdict verdict = judge(stacks, "round-", "Round");
    EXPECT_GT(verdict.right, 0) << stacks;
    EXPECT_LE(verdict.wrong, verdict.total / 1000);
}

TEST_P(Attach, TwoHundredCyclesLeaveNothingBehind) {
    // A fixed heap and C1 alone keep the JVM's own memory steady, but for a few steps.
    Process jvm(
        jdk.java({"-Xcheck:jni", "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC",
                  "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=6m", "Turmoil", "0"}));
    await_rounds(jvm, 1);
    size_t quiet = jvm.out().size(); // JDK 8's launcher itself draws warnings
    std::vector<long> growth;        // in each twenty cycles
    while (growth.size() < 10) {
        long before = resident_kib(jvm);
        for (int cycle = 0; cycle < 20; cycle++) {
            ASSERT_EQ(load_agent(jvm.pid()), PM_ATTACH_OK) << jvm.err();
            ASSERT_EQ(load_agent(jvm.pid(), "detach"), PM_ATTACH_OK) << jvm.err();
        }
        growth.push_back(resident_kib(jvm) - before);
    }
    // A leak shows in every span. The JVM's warm-up and its steps of up to 4 MB show in a few, at
    // no fixed cycle. Each cycle uses over a megabyte, so this would show a leak of 4% of that.
    auto steady =
        std::count_if(growth.begin(), growth.end(), [](long kib) { return kib < 20 * 40; });
    EXPECT_GE(steady, 4) << testing::PrintToString(growth);
    EXPECT_EQ(open_files(jvm), 0);
    EXPECT_LT(std::filesystem::file_size(journal_path(jvm.pid())), 68U << 20);
    Result result = jvm.wait();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out.substr(quiet), Not(HasSubstr("WARNING")));
    EXPECT_THAT(result.err, Not(HasSubstr("perfmap: ")));
}

// Else its samples would go to the code that had its address before.
TEST(Detach, RecordsCodeWhoseEventIsStillQueued) {
    Process jvm(require_jdk(17).java({peer_agent("stall"), "-Xbatch", "Turmoil", "0"}));
    await_rounds(jvm, 1);
    ASSERT_EQ(load_agent(jvm.pid()), PM_ATTACH_OK);
    await_rounds(jvm, 2);
    std::string out = jvm.out();
    // A queued event keeps its code from being unloaded.
    std::string name = "LRound" + out.substr(out.rfind('\n') - 6, 6) + "Work00;::applyAsLong";
    EXPECT_THAT(read_file(map_path(jvm.pid())), Not(HasSubstr(name)));
    ASSERT_EQ(load_agent(jvm.pid(), "detach"), PM_ATTACH_OK);
    EXPECT_THAT(read_file(map_path(jvm.pid())), HasSubstr(name));
}

// The frames of Turmoil.main run the version that the class had before the trace.
TEST_P(Attach, NamesARunningMethodWhoseClassWasChangedBefore) {
    Process jvm(jdk.java({"-Xint", "Turmoil", "0"}));
    await_rounds(jvm, 1);
    run_ok({perfmap(), "trace", "Turmoil.read", "--force", "-d", "0.01", "-p", jvm.pid_text()});
    ASSERT_EQ(load_agent(jvm.pid()), PM_ATTACH_OK);
    // The main thread uses too little CPU to be sure of a timer's sample, but waits in each round.
    AttachedPerf perf(jvm, dir / "perf.data",
                      {"-e", "context-switches", "-c", "1", "--call-graph", "dwarf,16384"});
    await_rounds(jvm, 3);
    ASSERT_EQ(jvm.wait().status, 0);
    perf.finish();
    Folded waiting = resolve(dir / "perf.data").with("Turmoil.runRound").with("Thread.join");
    EXPECT_EQ(waiting.share([](const Stack &stack) {
        return stack.has_call("Turmoil.main", "Turmoil.runRound");
    }),
              1.0)
        << waiting;
}
