// `perfmap trace -- COMMAND`, on calls whose number and duration are known.
#include "e2e/trace/tracing.h"

using testing::ContainsRegex;
using testing::MatchesRegex;

namespace {

Result trace_steps(const Jdk &jdk, const Args &options, const Args &steps, const Args &flags = {}) {
    return run(trace(options + Args{"--"} + jdk.java(flags + Args{"TraceCalls"} + steps)));
}

size_t occurrences(const std::string &text, const std::string &part) {
    auto lines = split(text);
    return std::count_if(lines.begin(), lines.end(),
                         [&](const std::string &line) { return contains(line, part); });
}

} // namespace

class Command : public JdkTest {};
PM_ON_JDKS(Command, 8);

TEST_P(Command, CountsEveryCallAndException) {
    Result result = trace_steps(jdk, {"TraceCalls.flaky"}, {"thousand"});
    EXPECT_EQ(result.status, 0) << result;
    Table table(result);
    EXPECT_EQ(table.size(), 1U);
    EXPECT_EQ(table.counts("TraceCalls.flaky"), "1000/250");
}

TEST_P(Command, CountsInlinedAndSynchronizedCallsOfManyThreads) {
    Result result = trace_steps(jdk, {"TraceCalls.tiny", "TraceCalls.locked"}, {"threads"},
                                {"-Xbatch", "-XX:+PrintCompilation"});
    EXPECT_THAT(result.out, ContainsRegex("4 +TraceCalls::locked"));
    EXPECT_THAT(result.out, Not(ContainsRegex("TraceCalls::[a-z]+ .*COMPILE SKIPPED")));
    Table table(result);
    EXPECT_EQ(table.counts("TraceCalls.tiny"), "8000000/0");
    EXPECT_EQ(table.counts("TraceCalls.locked"), "80000/20000");
}

TEST_P(Command, ShowsASleepUnderItsCallerAndRecursionOnce) {
    Result result = trace_steps(jdk, {"TraceCalls.nap", "TraceCalls.descend", "-o", dir / "out"},
                                {"longSleeper", "shortSleeper", "recursion"});
    Table table(result);
    const TableRow &nap = table.at("TraceCalls.nap");
    EXPECT_EQ(nap.calls, 11U);
    EXPECT_GE(nap.max, 1.0);
    EXPECT_LE(nap.total, result.wall);
    EXPECT_LT(nap.p50, nap.max / 2);
    const TableRow &descend = table.at("TraceCalls.descend");
    EXPECT_EQ(descend.calls, 5U);
    EXPECT_GE(descend.total, 1.5);

    Folded callers(read_file(dir / "out"));
    Folded sleeping = callers.where(
        [](const Stack &stack) { return stack.has_call("longSleeper", "TraceCalls.nap_[j]"); });
    EXPECT_NEAR(static_cast<double>(sleeping.total()) / 1e9, nap.max, nap.max / 100) << callers;
    EXPECT_EQ(sleeping.stacks.at(0).frames.at(1), "TraceCalls.main_[j]");
    EXPECT_NEAR(static_cast<double>(callers.with("recursion").total()) / 1e9, descend.max,
                descend.max / 100);
}

TEST_P(Command, ReachesEveryLoaderAndModule) {
    Args steps = {"jdk", "loaders", "late"};
    Args flags = {"-Xcheck:jni", "-Xverify:all"};
    Result result = trace_steps(jdk,
                                {"java.util.zip.CRC32.reset", "java/sql/Date::valueOf",
                                 "TraceCalls$*.*", "-o", dir / "out"},
                                steps, flags);
    EXPECT_EQ(result.status, 0) << result;
    Table table(result);
    EXPECT_EQ(table.counts("java.util.zip.CRC32.reset"), "77/0");
    EXPECT_EQ(table.counts("java.sql.Date.valueOf(java.lang.String)"), "77/0");
    EXPECT_EQ(table.counts("TraceCalls$Plugin.work"), "2/0");
    EXPECT_EQ(table.counts("TraceCalls$Late.twice(int)"), "2/0");
    EXPECT_EQ(table.counts("TraceCalls$Late.twice(java.lang.String)"), "1/0");
    EXPECT_EQ(table.counts("TraceCalls$Base.<init>"), "3/1");
    EXPECT_EQ(table.counts("TraceCalls$Late.<init>"), "3/2");
    EXPECT_THAT(result.err,
                HasSubstr("1 more call had not ended, or ended with an exception from"));
    // JDK 8's own libraries draw some warnings.
    Result plain = run_ok(jdk.java(flags + Args{"TraceCalls"} + steps));
    EXPECT_EQ(occurrences(result.out, "WARNING"), occurrences(plain.out, "WARNING")) << result;
}

TEST_P(Command, KeepsExceptionsAndStackOverflowsAsTheyWere) {
    Result result = trace_steps(
        jdk, {"TraceCalls.overflow", "TraceCalls.edge", "TraceCalls.count", "TraceCalls.flaky"},
        {"overflows", "line"}, {"-Xss300k"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(number_after(result.out, "half-done "), 0U);
    Table table(result);
    EXPECT_EQ(table.at("TraceCalls.count").calls, number_after(result.out, "counted "));
    std::string depth = std::to_string(number_after(result.out, "depth "));
    EXPECT_EQ(table.counts("TraceCalls.overflow"), depth + "/" + depth);
    EXPECT_THAT(result.out, HasSubstr(run_ok(jdk.java({"TraceCalls", "line"})).out));
}

TEST_P(Command, SurvivesTracingTheCoreOfTheJdk) {
    Args steps = {"thousand", "loaders", "recursion"};
    steps.emplace_back(jdk.version >= 21 ? "virtual" : "line");
    Result result = trace_steps(jdk,
                                {"java.lang.*", "java.util.*", "jdk.internal.misc.*",
                                 "jdk.internal.vm.*", "--slower-than", "20us", "-o", dir / "out"},
                                steps, {"-Xverify:all"});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_GT(Table(result).at("java.lang.ClassLoader.loadClass(java.lang.String)").calls, 0U);
    EXPECT_THAT(result.err, HasSubstr("cannot trace java.lang.Object.<init>(): the JVM relies"));
    EXPECT_THAT(result.err, HasSubstr("java.lang.Object.finalize(): it is an empty finalizer"));
    EXPECT_THAT(result.err, HasSubstr("cannot trace java.lang.Math.max(int, int): the JIT"));
    EXPECT_THAT(result.err, Not(HasSubstr("the JVM refused")));
    EXPECT_THAT(read_file(dir / "out"), Not(HasSubstr("perfmap")));
}

class VirtualThreads : public JdkTest {};
PM_ON_JDKS(VirtualThreads, 21);

TEST_P(VirtualThreads, AreTimedAcrossCarriers) {
    // With a method of the JDK, stacks are taken in another way.
    for (const char *other : {"TraceCalls.tiny", "java.lang.Thread.sleep"}) {
        Result result = trace_steps(jdk, {"TraceCalls.hop", other, "-o", dir / "out"}, {"virtual"},
                                    {"-Djdk.virtualThreadScheduler.parallelism=4"});
        TableRow hop = Table(result).at("TraceCalls.hop");
        EXPECT_EQ(hop.calls, 200U);
        EXPECT_GE(hop.total, 200 * 0.1);
        EXPECT_LE(hop.max, result.wall);
        Folded callers(read_file(dir / "out"));
        EXPECT_EQ(callers.share("FutureTask.run"), 1.0) << callers;
        EXPECT_NEAR(static_cast<double>(callers.total()) / 1e9, hop.total, hop.total / 100);
    }
}

TEST(TraceCommand, KeepsOnlySlowCalls) {
    TempDir dir;
    Result result = trace_steps(default_jdk(),
                                {"TraceCalls.nap", "--slower-than", "0.99s", "--weight", "samples",
                                 "--threads", "--lines", "--signatures", "-o", dir / "out"},
                                {"shortSleeper", "longSleeper"});
    EXPECT_EQ(Table(result).counts("TraceCalls.nap(long)"), "1/0");
    EXPECT_THAT(result.err, HasSubstr("left out 10 calls"));
    EXPECT_THAT(read_file(dir / "out"),
                MatchesRegex("java;\\[main\\];[^\n]*longSleeper\\(\\):[0-9]+_\\[j\\];"
                             "TraceCalls.nap\\(long\\)_\\[j\\] 1\n"));
}

TEST(TraceCommand, WritesEveryFormat) {
    TempDir dir;
    for (const char *name : {"a.html", "a.svg", "a.txt", "a.pb.gz"}) {
        Result result =
            trace_steps(default_jdk(), {"TraceCalls.flaky", "-o", dir / name}, {"thousand"});
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_THAT(result.err, HasSubstr("1000 traced calls"));
        EXPECT_THAT(run_ok({"gzip", "-dcf", dir / name}).out, HasSubstr("TraceCalls.thousand"));
    }
}

TEST(TraceCommand, AddsUpItsJvmsAndKeepsTheirStatus) {
    Args java = default_jdk().java({"TraceCalls", "thousand"});
    Result result =
        run(trace(Args{"TraceCalls.flaky", "--", "sh", "-c", R"("$@" && "$@" halt)", "sh"} + java));
    EXPECT_EQ(result.status, 7);
    EXPECT_EQ(Table(result).counts("TraceCalls.flaky"), "2000/500");
}

TEST(TraceCommand, SaysWhatMatchedNothingAndWhatItRefused) {
    Result result = trace_steps(default_jdk(),
                                {"TraceCalls.absent", "Cart.total", "TraceCalls$Base.outside",
                                 "TraceCalls$Shape.area", "TraceCalls$Plugin.work"},
                                {"late", "sandbox"});
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, HasSubstr("'TraceCalls.absent' matches no method"));
    EXPECT_THAT(result.err, HasSubstr("'Cart.total' matches no class that was loaded"));
    EXPECT_THAT(result.err, HasSubstr("outside(): it is native"));
    EXPECT_THAT(result.err, HasSubstr("area(): it is abstract"));
    EXPECT_THAT(result.err, HasSubstr("work(): its class loader does not pass"));
    EXPECT_THAT(result.err, Not(HasSubstr("Exception")));
}

TEST(TraceCommand, SaysWhenThereWasNoJvm) {
    Result result = run(trace({"A.b", "--", "true"}));
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("started no JVM"));
    EXPECT_EQ(run(trace({"A.b", "--", "/no/such/program"})).status, 127);
}

TEST(TraceCommand, RefusesWrongUsage) {
    const std::pair<Args, std::string> cases[] = {
        {{"--", "true"}, "name the methods"},
        {{"A.b"}, "-p PID or -- COMMAND"},
        {{"A.b", "--"}, "-p PID or -- COMMAND"},
        {{"total", "--", "true"}, "'total' is no pattern"},
        {{"A.b(int)", "--", "true"}, "without parameters"},
        {{"A.b", "--slower-than", "5", "--", "true"}, "such as 5ms"},
        {{"A.b", "-d", "soon", "--", "true"}, "soon"},
        {{"A.b", "--format", "svg", "--", "true"}, "needs -o"},
        {Args(257, "A.b") + Args{"--", "true"}, "256 patterns"},
    };
    for (const auto &[arguments, message] : cases) {
        Result result = run(trace(arguments));
        EXPECT_EQ(result.status, 2) << result;
        EXPECT_THAT(result.err, HasSubstr(message));
    }
}

TEST(TraceCommand, ACommandThatOutlastsTheDurationRunsOnUntraced) {
    Calls command(trace(Args{"TraceCalls.tiny", "-d", "0.2", "--"} + default_jdk().java({})));
    ASSERT_TRUE(wait_until([&] {
        return contains(command.out() + command.err(), "METHOD") ||
               contains(command.err(), "perfmap: ");
    }));
    EXPECT_FALSE(command.is_rewritten());
    command.write("halt\n");
    EXPECT_EQ(command.wait().status, 7);
}
