// `perfmap trace -p PID`: it sees what happens while it runs, and leaves the JVM as it was.
#include <csignal>
#include <filesystem>

#include "e2e/trace/tracing.h"

namespace {

size_t entries_in(const std::string &directory) {
    return std::distance(std::filesystem::directory_iterator(directory), {});
}

bool holds_a_trace(const Process &jvm) {
    std::string proc = "/proc/" + jvm.pid_text();
    return contains(read_file(proc + "/maps"), "perfmap-trace") ||
           contains(run({"sh", "-c", "cat $0/task/*/comm", proc}).out, "perfmap-trace");
}

void expect_restored(Calls &jvm) {
    EXPECT_TRUE(wait_until([&] { return !holds_a_trace(jvm); }));
    EXPECT_FALSE(jvm.is_rewritten());
    EXPECT_EQ(jvm.wait().status, 0) << jvm.err();
}

} // namespace

class Live : public JdkTest {};
PM_ON_JDKS(Live, 8);

TEST_P(Live, CountsWhileItRunsAndRestores) {
    Calls jvm(jdk.java({"-Xcheck:jni"}));
    jvm.step("thousand");
    jvm.step("hot");
    ASSERT_FALSE(jvm.is_rewritten());
    size_t printed = jvm.out().size();
    Tracer tracer(jvm, {"TraceCalls.flaky", "TraceCalls.tiny", "TraceCalls$Late.twice",
                        "java.util.concurrent.*"});
    EXPECT_EQ(jvm.out().substr(printed), "");
    EXPECT_TRUE(jvm.is_rewritten());
    jvm.step("thousand");
    jvm.step("hot");
    jvm.step("late");

    Result result = tracer.finish();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr("'TraceCalls$Late.twice' matches no loaded class yet"));
    Table table(result);
    EXPECT_EQ(table.counts("TraceCalls.flaky"), "1006/253");
    EXPECT_EQ(table.counts("TraceCalls.tiny"), "1000000/0");
    EXPECT_EQ(table.counts("TraceCalls$Late.twice(int)"), "2/0");
    EXPECT_FALSE(jvm.is_rewritten());
    EXPECT_FALSE(exists(map_path(jvm.pid())));
    EXPECT_FALSE(exists(journal_path(jvm.pid())));
    expect_restored(jvm);
}

TEST_P(Live, AFrameMayOutliveItsTrace) {
    Calls jvm(jdk.java({}));
    Tracer first(jvm, {"TraceCalls.hold"});
    jvm.step("block");
    EXPECT_THAT(first.finish().err, HasSubstr("TraceCalls.hold(): 1 more call had not ended"));

    Tracer second(jvm, {"TraceCalls.hold", "TraceCalls.tiny"});
    jvm.step("release");
    EXPECT_EQ(Table(second.finish()).counts("TraceCalls.hold"), "0/0");
    expect_restored(jvm);
}

TEST_P(Live, TheJvmRestoresItselfWhenTheToolIsKilled) {
    Calls jvm(jdk.java({}));
    Tracer tracer(jvm, {"TraceCalls.tiny", "TraceCalls.hold"});
    jvm.step("background");
    jvm.step("block");
    ASSERT_TRUE(jvm.is_rewritten());
    tracer.signal(SIGKILL);
    EXPECT_TRUE(wait_until([&] { return !holds_a_trace(jvm); }));
    jvm.step("release");
    expect_restored(jvm);
}

TEST(TraceLive, ReportsWhenTheJvmExitsOrIsKilled) {
    for (bool killed : {false, true}) {
        TempDir dir;
        Calls jvm(default_jdk().java({}));
        Tracer tracer(jvm, {"TraceCalls.flaky", "--weight", "samples", "-o", dir / "out"});
        jvm.step("thousand");
        killed ? jvm.signal(SIGKILL) : jvm.close_input();
        Result result = tracer.wait();
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_EQ(Table(result).counts("TraceCalls.flaky"), "1000/250");
        EXPECT_EQ(Folded(read_file(dir / "out")).with("TraceCalls.thousand").total(), 1000U);
    }
}

TEST(TraceLive, ComesAndGoesUnderLoadWithoutLeaks) {
    TempDir dir;
    Calls jvm(default_jdk().java({"-Xcheck:jni"}));
    jvm.step("background");
    jvm.step("code");
    Args command =
        trace({"TraceCalls.tiny", "-d", "0.05", "-o", dir / "out", "-p", jvm.pid_text()});
    auto descriptors = [&] { return entries_in("/proc/" + jvm.pid_text() + "/fd"); };
    run_ok(command);
    size_t before = descriptors();
    uint64_t calls = 0;
    for (int round = 0; round < 20; round++) {
        calls += Table(run_ok(command)).at("TraceCalls.tiny").calls;
    }
    EXPECT_GT(calls, 0U);
    EXPECT_TRUE(wait_until([&] { return descriptors() <= before; }));
    EXPECT_THAT(jvm.out(), Not(HasSubstr("WARNING")));
    expect_restored(jvm);
}

TEST(TraceLive, FailsAtOnceWhenNothingCanMatch) {
    Calls jvm(default_jdk().java({"-Xlog:redefine+class+load"}));
    Result result = run(trace({"TraceCalls.absent", "-p", jvm.pid_text()}));
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("'TraceCalls.absent' matches no method"));
    EXPECT_THAT(jvm.out(), Not(HasSubstr("redefined")));
    expect_restored(jvm);
}

TEST(TraceLive, ASecondToolIsTurnedAway) {
    Calls jvm(default_jdk().java({}));
    Tracer first(jvm, {"TraceCalls.flaky"});
    Result second = run(trace({"TraceCalls.flaky", "-p", jvm.pid_text()}));
    EXPECT_EQ(second.status, 1);
    EXPECT_THAT(second.err, HasSubstr("another `perfmap trace` is tracing it"));
    jvm.step("thousand");
    EXPECT_EQ(Table(first.finish()).counts("TraceCalls.flaky"), "1000/250");
}

TEST(TraceLive, SharesMethodsWithTheAgentsOptionUntilDetach) {
    Calls jvm(default_jdk().java({agentpath("trace=TraceCalls.tiny")}));
    Tracer first(jvm, {"TraceCalls.tiny"});
    jvm.step("hot");
    EXPECT_EQ(Table(first.finish()).counts("TraceCalls.tiny"), "1000000/0");
    EXPECT_TRUE(jvm.is_rewritten());

    Tracer second(jvm, {"TraceCalls.flaky"});
    jvm.step("thousand");
    run_ok({perfmap(), "detach", jvm.pid_text()});
    EXPECT_FALSE(jvm.is_rewritten());
    Result result = second.wait();
    EXPECT_THAT(result.err, HasSubstr("the agent was detached"));
    EXPECT_EQ(Table(result).counts("TraceCalls.flaky"), "1000/250");
    expect_restored(jvm);
}

TEST(TraceLive, OutlastsARecording) {
    require_perf();
    TempDir dir;
    Calls jvm(default_jdk().java({}));
    jvm.step("background");
    Tracer tracer(jvm, {"TraceCalls.flaky"});
    run_ok(
        {perfmap(), "record", "-F", "999", "-d", "0.5", "-o", dir / "out", "-p", jvm.pid_text()});
    jvm.step("thousand");
    EXPECT_EQ(Table(tracer.finish()).counts("TraceCalls.flaky"), "1000/250");
}

TEST(TraceLive, DoesNotWaitForEverForAStoppedJvm) {
    Calls jvm(default_jdk().java({}));
    Tracer tracer(jvm, {"TraceCalls.flaky", "TraceCalls.tiny"});
    jvm.step("thousand");
    jvm.signal(SIGSTOP);
    std::string status = "/proc/" + jvm.pid_text() + "/status";
    ASSERT_TRUE(wait_until([&] { return contains(read_file(status), "(stopped)"); }));
    Result result = tracer.finish();
    EXPECT_EQ(Table(result).counts("TraceCalls.flaky"), "1000/250");
    EXPECT_THAT(result.err, HasSubstr("has not restored its classes yet"));
    jvm.signal(SIGCONT);
    expect_restored(jvm);
}

TEST(TraceLive, RootTracesAnotherUsersJvmInAContainer) {
    require_root();
    Jdk jdk = default_jdk();
    // Everything that the JVM needs is put below its own /tmp, where its user can reach it.
    const char *script = R"sh(
        mount -t tmpfs none /mnt && mkdir /mnt/jdk /mnt/classes && mount --bind "$0" /mnt/jdk &&
        cp "$1"/TraceCalls*.class /mnt/classes && mount --rbind /mnt /tmp && cd /tmp &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups jdk/bin/java -cp classes "$2")sh";
    Calls container({"unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c",
                     script, jdk.home, workload_classes()});
    std::string pid = std::to_string(container.descendants().at(0));
    std::string tmp = "/proc/" + pid + "/root/tmp";
    size_t before = entries_in(tmp);
    Process tracer(trace({"TraceCalls.flaky", "-p", pid}));
    tracer.wait_for("perfmap: tracing ");
    container.step("thousand");
    tracer.signal(SIGTERM);
    EXPECT_EQ(Table(tracer.wait()).counts("TraceCalls.flaky"), "1000/250");
    EXPECT_EQ(entries_in(tmp), before + 1); // The JVM's own attach socket.
}
