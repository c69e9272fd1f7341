// `record --during`, in a service where one request in a hundred is slow for a known reason.
#include <csignal>

#include "e2e/trace/tracing.h"

namespace {

const std::string handler = "Requests$Handler.handle";

struct Recorded {
    Result result;
    Folded stacks;
};

Args record(const Args &options, const std::string &output) {
    return Args{perfmap(), "record", "--during", handler, "-o", output} + options;
}

Recorded record_scene(const Jdk &jdk, const Args &options, const Args &scene) {
    TempDir dir;
    Result result = run_ok(record(options, dir / "out.folded") + Args{"--"} +
                           jdk.java(Args{"Requests"} + scene));
    return {result, Folded(read_file(dir / "out.folded"))};
}

// The table is on stderr, since stdout may hold the profile.
TableRow row_of(Result result) {
    result.out = result.err;
    return Table(result).at(handler);
}

void expect_planted_cause(const Jdk &jdk, const std::string &threads, const std::string &scene,
                          const Args &event) {
    SCOPED_TRACE(threads + " " + scene);
    auto [result, stacks] =
        record_scene(jdk, event + Args{"--slower-than", "140ms"}, {threads, scene});
    EXPECT_GE(stacks.share("Handler.planted"), 0.9) << stacks << result;
    EXPECT_EQ(stacks.with("housekeeping").total(), 0U) << stacks;
    TableRow row = row_of(result);
    EXPECT_GE(row.calls, 3U);
    EXPECT_GE(row.p50, 0.137);
}

class During : public JdkTest {
  protected:
    void SetUp() override {
        JdkTest::SetUp();
        require_perf();
    }
};
PM_ON_JDKS(During, 8);

class DuringOnVirtualThreads : public During {};
PM_ON_JDKS(DuringOnVirtualThreads, 21);

} // namespace

TEST_P(During, TheSlowRequestsShowTheirCause) {
    expect_planted_cause(jdk, "platform", "compute", {"-F", "999"});
}

TEST_P(DuringOnVirtualThreads, TheSlowRequestsShowTheirCause) {
    expect_planted_cause(jdk, "virtual", "compute", {"-F", "999"});
    expect_planted_cause(jdk, "virtual", "sleep", {"-e", "wall"});
    expect_planted_cause(jdk, "virtual", "allocate", {"-e", "alloc"});
}

TEST(DuringOnce, ServesAnyEvent) {
    require_perf();
    expect_planted_cause(default_jdk(), "platform", "sleep", {"-e", "wall"});
    expect_planted_cause(default_jdk(), "platform", "sleep", {"--off-cpu"});
    expect_planted_cause(default_jdk(), "platform", "allocate", {"-e", "alloc"});
}

TEST(DuringOnce, WithoutAThresholdKeepsEveryCallAndNothingElse) {
    require_perf();
    auto [result, stacks] = record_scene(default_jdk(), {"-F", "999"}, {"platform", "sleep"});
    EXPECT_GE(stacks.share("Handler.routine"), 0.9) << stacks;
    EXPECT_EQ(stacks.with("housekeeping").total(), 0U) << stacks;
    EXPECT_EQ(row_of(result).calls, 300U);
}

TEST(DuringOnce, AttachesAndKeepsACallThatNeverEnds) {
    require_perf();
    TempDir dir;
    Process jvm(default_jdk().java({"Requests", "platform"}));
    jvm.wait_for("ready");
    Process tool(
        record({"-e", "wall", "--slower-than", "140ms", "-p", jvm.pid_text()}, dir / "out.folded"));
    tool.wait_for("sampling until");
    jvm.write("hang\n");
    jvm.wait_for("done hang");
    tool.signal(SIGINT);
    Result result = tool.wait();
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr("1 more call had not ended"));
    EXPECT_GE(Folded(read_file(dir / "out.folded")).share("Handler.planted"), 0.5);
    EXPECT_THAT(read_file("/proc/" + jvm.pid_text() + "/maps"), Not(HasSubstr("perfmap-trace")));
}

TEST(DuringOnce, FollowsAJvmWithThreadIdsAndAClockOfItsOwn) {
    require_perf();
    require_root();
    Args unshare = {"unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic=1000"};
    // Its files in /tmp would have the names of every other container's.
    const char *own_tmp =
        R"(cd "$0" && mount -t tmpfs tmpfs /tmp && mkdir -p "$0" && mount -c --bind . "$0" && exec "$@")";
    if (run(unshare + Args{"true"}).status != 0) {
        skip("this kernel has no time namespaces");
    }
    TempDir dir;
    Process container(unshare + Args{"sh", "-c", own_tmp, build_path(".")} +
                      default_jdk().java({"Requests", "platform"}));
    container.wait_for("ready");
    std::string pid = std::to_string(container.descendants().at(0));
    Process tool(record({"-F", "999", "--slower-than", "140ms", "-p", pid}, dir / "out.folded"));
    tool.wait_for("sampling until");
    container.write("compute\n");
    container.wait_for("done compute");
    tool.signal(SIGINT);
    Result result = tool.wait();
    EXPECT_GE(Folded(read_file(dir / "out.folded")).share("Handler.planted"), 0.9) << result;
}

TEST(DuringOnce, RefusesWhatItCannotFollow) {
    require_perf();
    TempDir dir;
    Process jvm(default_jdk().java({"Requests", "platform"}));
    jvm.wait_for("ready");
    for (auto [pattern, message] : {std::pair{"Requests$Handler.absent", "matches no method"},
                                    {"Requests$Handler.<init>", "it is a constructor"}}) {
        Result result = run({perfmap(), "record", "--during", pattern, "-d", "0.1", "-o",
                             dir / "out.folded", "-p", jvm.pid_text()});
        EXPECT_EQ(result.status, 1) << result;
        EXPECT_THAT(result.err, HasSubstr(message));
    }
}
