// Several events in record and top, where only some of them can be had.
#include "e2e/live/service.h"

#include <csignal>
#include <future>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

using testing::ContainsRegex;

namespace {

// Runs a command as a default container does, whose seccomp filter refuses perf events and BPF.
// A filter binds only the thread that sets it, and that thread's children.
Result run_without_perf_events(const Args &command) {
    return std::async(std::launch::async,
                      [&] {
                          sock_filter filter[] = {
                              BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
                              BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 1, 0),
                              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                          };
                          sock_fprog program = {G_N_ELEMENTS(filter), filter};
                          EXPECT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
                          EXPECT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
                          return run(command);
                      })
        .get();
}

class Events : public RecordOnce {};

TEST_F(Events, AllGoesOnWithThoseOfTheAgentWhereTheKernelRefuses) {
    Args record = {perfmap(), "record", "-o", dir / "out.folded"};
    Args command = Args{"--"} + jdk.java({"Problems", "alloc"});
    Result refused = run_without_perf_events(record + Args{"-e", "cpu,alloc"} + command);
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.out, testing::IsEmpty());

    Result result = run_without_perf_events(record + Args{"-e", "all", "-c", "256k"} + command);
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr("left out: cpu, wall, off-cpu, because"));
    EXPECT_THAT(result.err, Not(HasSubstr("sampler:")));
    Folded profile(read_file(dir / "out.folded"));
    EXPECT_NEAR(profile.with("java").with("Problems.wasteSmall").total(), 512 << 20, 64 << 20)
        << profile;

    EXPECT_THAT(run_without_perf_events({perfmap(), "doctor"}).out,
                ContainsRegex("PROBLEM +sampler +only alloc"));
}

TEST_F(Events, AFormatForOneEventShowsTheFirstThatWasNamed) {
    run_ok(Args{perfmap(), "record", "-e", "alloc", "-e", "cpu", "--save", dir / "saved", "-o",
                dir / "out.folded", "--"} +
           jdk.java({"Problems", "alloc"}));
    EXPECT_EQ(Folded(read_file(dir / "out.folded")).leaf_share("new "), 1);
    EXPECT_GT(resolve(dir / "saved", {"--event", "cpu"}).with("Problems.alloc").total(), 0U);
}

TEST_F(Events, IntervalsShowItAlsoWhileOnlyAnotherHasSamples) {
    Process idle({"sleep", "600"});
    std::string stat = "/proc/" + idle.pid_text() + "/stat";
    ASSERT_TRUE(wait_until([&] { return contains(read_file(stat), "(sleep) S"); }));
    Result result = run_ok({perfmap(), "record", "-p", idle.pid_text(), "-e", "cpu,wall", "-d",
                            "0.6", "--every", "0.3", "-o", dir / "out.pb.gz"});
    EXPECT_THAT(result.err, HasSubstr("left out: wall"));
    EXPECT_THAT(run_ok({perfmap(), "resolve", "-i", dir.path()}).err, HasSubstr("samples of cpu"));
}

TEST_F(Events, TheAgentsAloneFollowTheJvmsOfACgroup) {
    Cgroup cgroup;
    Recorder recorder({"--cgroup", cgroup.path(), "-e", "alloc"});
    Process jvm(cgroup.enter() + jdk.java({"Problems"}));
    ASSERT_TRUE(wait_until([&] { return has_thread(jvm.pid(), "perfmap-events"); }));
    jvm.write("alloc\n");
    jvm.wait_for("done 1");
    EXPECT_GT(recorder.interrupt().share("Problems.waste"), 0.95);
    EXPECT_FALSE(exists(journal_path(jvm.pid())));
}

TEST_F(Events, TopShowsEachOfThem) {
    Process jvm(jdk.java({"Problems"}));
    jvm.wait_for("ready");
    Process top({perfmap(), "top", "-p", jvm.pid_text(), "-e", "wall,alloc", "--every", "0.25"});
    top.wait_for(" of wall");
    jvm.write("alloc\n");
    top.wait_for("new long[]");
    top.signal(SIGINT);
    Result result = top.wait();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out, HasSubstr("Problems.wasteSmall"));
    EXPECT_THAT(result.out, HasSubstr("Problems.main"));
}

} // namespace
