// The agent in a JVM that has it from the start.
#include "checks.h"

#include <set>
#include <sys/stat.h>

#include "perfmap/clock.h"
#include "support/cpu.h"

namespace {

class Launch : public JdkTest {};
PM_ON_JDKS(Launch, 8);

// With -Xbatch a method is compiled after a number of calls, however busy the machine is.
const Args hot_line{"-Xbatch", "-XX:-TieredCompilation", "HotLine"};

} // namespace

TEST_P(Launch, ReusedAddressesGetTheNameOfTheirTime) {
    Recording churn(jdk.java(
        {agentpath(), "-Xbatch", "-XX:ReservedCodeCacheSize=4m", "Churn", "12", "100", "6"}));
    Folded stacks = churn.resolve({"--threads"});
    Verdict all = judge(stacks, "phase-", "Phase");
    EXPECT_LE(all.wrong, all.total / 1000) << stacks;
    // Each phase warms up in the interpreter, whose frames a chain cannot name.
    auto is_compiled = [](const Stack &stack) { return stack.frames.back() != "[interpreted]"; };
    Verdict compiled = judge(stacks.where(is_compiled), "phase-", "Phase");
    EXPECT_GT(compiled.right, compiled.total * 8 / 10) << stacks;
    EXPECT_LT(stacks.share("[ambiguous]"), 0.01);
    EXPECT_FALSE(stacks.with(PM_CLOCK_PREFIX).total());

    Journal journal(journal_path(churn.pid));
    size_t reused = 0;
    for (const MapLine &line : read_map(map_path(churn.pid))) {
        reused += pm_jit_find(journal.jit.get(), line.start, PM_TIME_UNKNOWN).ambiguous ? 1 : 0;
    }
    EXPECT_GT(reused, 10) << "the workload must make the JVM reuse addresses";
    EXPECT_GE(pm_jit_get_collections(journal.jit.get())->len, 2 * 12);
    EXPECT_TRUE(pm_jit_get_identity(journal.jit.get())->frame_pointers);
    EXPECT_EQ(journal.warnings(), "");
}

TEST_P(Launch, NamesTheHotLineOfAnInlinedMethodAndTheRenamedThread) {
    Recording recording(jdk.java(Args{agentpath()} + hot_line + Args{"300000"}));
    Folded all = recording.resolve({"--threads", "--lines"});
    Folded thread = all.with("[the name that the thread takes \U0001F525]");
    EXPECT_GT(thread.leaf_share("HotLine.inner:" + line_of("HotLine", "// HOT") + "_[i]"), 0.75)
        << thread;
    EXPECT_GT(thread.share("JavaCalls::call_helper"), 0.9) << thread;
    EXPECT_LT(all.share("starts with]"), 0.05) << all;

    Result script = run_ok({"perf", "script", "-i", recording.path, "-F", "ip,sym"});
    EXPECT_THAT(script.out, HasSubstr("LHotLine;::outer"));
    for (const std::string &path : {map_path(recording.pid), journal_path(recording.pid)}) {
        struct stat status {};
        ASSERT_EQ(lstat(path.c_str(), &status), 0);
        EXPECT_EQ(status.st_mode, S_IFREG | 0600);
    }
}

// The map spells each range out, and the journal packs it into steps.
TEST_P(Launch, TheJournalAndTheUnfoldedMapAgreeOnEveryRange) {
    Process jvm({jdk.tool("javac"), "-J" + agentpath("unfoldall"), "-J-Xbatch",
                 "-J-XX:TieredStopAtLevel=1", "-d", dir.path(),
                 source_path("tests/workloads/Churn.java")});
    ASSERT_EQ(jvm.wait().status, 0);
    Journal journal(journal_path(jvm.pid()));
    size_t inlined = 0;
    for (const MapLine &line : read_map(map_path(jvm.pid()))) {
        std::vector<std::string> frames = journal.frames(line.start + line.size - 1);
        if (frames.empty()) {
            continue; // a stub, or unloaded
        }
        g_auto(GStrv) expected = g_strsplit(line.name.c_str(), "->", -1);
        ASSERT_EQ(frames.size(), g_strv_length(expected)) << line.name;
        for (size_t i = 0; i < frames.size(); i++) {
            std::string method = strstr(expected[i], "::") + 2;
            ASSERT_THAT(frames[i], HasSubstr("." + method + ":")) << line.name;
        }
        inlined += frames.size() > 1 ? 1 : 0;
    }
    EXPECT_GT(inlined, 100);
}

TEST_P(Launch, ARedefinedMethodGetsItsNewLines) {
    for (auto [rounds, version] : {std::pair{"1", "// VERSION B"}, {"2", "// VERSION A"}}) {
        Process jvm(jdk.java(
            {agentpath(), peer_agent("redefine"), "-Xbatch", "Turmoil", rounds, "redefine"}));
        ASSERT_EQ(jvm.wait().status, 0) << jvm.err();
        Journal journal(journal_path(jvm.pid()));
        std::set<std::string> frames;
        for (const MapLine &line : read_map(map_path(jvm.pid()))) {
            for (uint64_t i = 0; contains(line.name, "VersionA;::shift") && i < line.size; i++) {
                frames.insert(join(journal.frames(line.start + i), ";"));
            }
        }
        EXPECT_THAT(frames,
                    testing::Contains("TurmoilVersionA.shift:" + line_of("Turmoil", version)));
    }
}

TEST(Launches, StockPerfSeesNamesWhileTheJvmRuns) {
    Process jvm(default_jdk().java(Args{agentpath()} + hot_line + Args{"0"}));
    ASSERT_TRUE(gets(map_path(jvm.pid()), "HotLine;::outer"));
    TempDir dir;
    AttachedPerf perf(jvm, dir / "perf.data", {"-g"});
    double before = cpu_seconds(jvm.pid());
    ASSERT_TRUE(wait_until([&] { return cpu_seconds(jvm.pid()) > before + 0.3; }));
    perf.finish();
    EXPECT_THAT(run_ok({"perf", "report", "--stdio", "-i", dir / "perf.data"}).out,
                HasSubstr("LHotLine;::"));
    EXPECT_GT(resolve(dir / "perf.data").share("HotLine.inner_[i]"), 0.5);
}

TEST(Launches, EachJvmOfABuildHasItsOwnFiles) {
    RunOptions options{.env = {"JAVA_TOOL_OPTIONS=" + agentpath()}};
    Process first(default_jdk().java({"Spin", "1"}), options);
    Process second(default_jdk().java({"Turmoil", "1"}), options);
    for (Process *jvm : {&first, &second}) {
        ASSERT_EQ(jvm->wait().status, 0);
        EXPECT_EQ(pm_jit_get_identity(Journal(journal_path(jvm->pid())).jit.get())->pid,
                  jvm->pid());
        EXPECT_EQ(contains(read_file(journal_path(jvm->pid())), "LTurmoil;"), jvm == &second);
    }
}

TEST(Launches, TwoCopiesAreOneAgentWithTheOptionsOfBoth) {
    TempDir dir;
    std::string copy = dir.write("libcopy.so", read_file(agent()));
    Process jvm(default_jdk().java(Args{agentpath(), "-agentpath:" + copy + "=dottedclass"} +
                                   hot_line + Args{"0"}));
    ASSERT_TRUE(gets(map_path(jvm.pid()), "Ljava.lang."));
    EXPECT_EQ(count_clock_threads(jvm), 1);
}

TEST(Launches, AWrongOptionIsAnErrorThatNamesIt) {
    for (auto [options, message] : {std::pair{"msig,unfodl", "unknown option 'unfodl'"},
                                    {"msig=1", "'msig' takes no value"},
                                    {"journal_limit", "'journal_limit' needs a value"},
                                    {"journal_limit=64k", "not '64k'"},
                                    {"journal_limit=0", "from 1 to 1024"},
                                    {"detach", "already running"}}) {
        Process jvm(default_jdk().java({agentpath(options), "Spin", "1"}));
        Result result = jvm.wait();
        EXPECT_NE(result.status, 0);
        EXPECT_THAT(result.err, HasSubstr(message));
        EXPECT_FALSE(exists(journal_path(jvm.pid())));
    }
    EXPECT_EQ(
        run_ok(default_jdk().java({agentpath(" msig , journal_limit = 8,"), "Spin", "1"})).err, "");
}
