// Each kind of recording that the local perf can make of a JVM gives the stacks of its plain form.
// The event is a system call that the workload makes a known number of times.
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <unistd.h>

#include "support/support.h"

namespace {

const char *const YIELD = "syscalls:sys_enter_sched_yield";

// The workload's stacks as sorted text. A text's differ at both ends, which `middle` leaves out: it
// names the thread and not the process, and perf picks another of the system call's aliases.
std::string stacks_of(const Folded &folded, bool middle = false) {
    std::map<std::string, uint64_t> weights;
    for (const Stack &stack : folded.with("Yields.main").stacks) {
        std::string text = stack.text();
        size_t start = text.find(';');
        weights[middle ? text.substr(start, text.find("[interpreted]") - start) : text] +=
            stack.weight;
    }
    std::string text;
    for (const auto &[stack, weight] : weights) {
        text += stack + " " + std::to_string(weight) + "\n";
    }
    return text;
}

void require_tracepoints() {
    require_perf();
    if (run({"perf", "stat", "-e", YIELD, "true"}).status != 0) {
        skip("perf cannot use the tracepoints of system calls");
    }
}

Args of_yields(const Args &flags = {"-g"}) {
    return Args{"-c", "1", "-m", "2048", "-e", YIELD} + flags;
}

Args shell(const std::string &script) {
    return {"bash", "-o", "pipefail", "-c", script, perfmap()};
}

// A cgroup for the test's own processes.
class Cgroup {
  public:
    Cgroup() {
        for (const char *root :
             {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"}) {
            std::error_code error;
            path = std::string(root) + "/" + name;
            if (exists(std::string(root) + "/cgroup.procs") &&
                std::filesystem::create_directory(path, error)) {
                return;
            }
        }
        skip("a system-wide recording needs a cgroup as its filter, and none can be made");
    }
    ~Cgroup() {
        EXPECT_TRUE(wait_until([&] { return rmdir(path.c_str()) == 0; }));
    }

    std::string name = "perfmap-test-" + std::to_string(getpid());
    std::string path;
};

class Kinds : public testing::Test {
  protected:
    void SetUp() override {
        require_tracepoints();
        java = default_jdk().java({agentpath(), "-Xcomp", "-XX:-TieredCompilation",
                                   "-XX:CompileCommand=quiet",
                                   "-XX:CompileCommand=compileonly,Yields::*",
                                   "-XX:CompileCommand=dontinline,Yields::*", "Yields"});
        recording.emplace(java, of_yields());
        plain = recording->resolve();
        ASSERT_EQ(plain.with("Yields.often").total(), 300U) << plain;
        ASSERT_EQ(plain.with("Yields.seldom").total(), 100U) << plain;
    }

    void expect_plain_stacks(const Folded &folded) const {
        EXPECT_EQ(stacks_of(folded), stacks_of(plain));
    }

    void expect_plain_stacks_with(const Args &flags, const Args &options = {}) const {
        SCOPED_TRACE(join(flags, " "));
        expect_plain_stacks(Recording(java, flags).resolve(options));
    }

    Args java;
    std::optional<Recording> recording;
    Folded plain;
};

} // namespace

TEST_F(Kinds, Pipe) {
    for (const Args &flags : {Args{"-g"}, Args{"-g", "-z"}}) {
        Result result = run_ok(shell(R"("$@" | "$0" resolve -i -)") +
                               perf_record("-", of_yields(flags)) + Args{"--"} + java);
        expect_plain_stacks(Folded(result.out));
        EXPECT_THAT(result.err, HasSubstr(YIELD));
    }
    expect_plain_stacks(
        Folded(run_ok(shell(R"(cat "$1" | "$0" resolve -i -)") + Args{recording->path}).out));
}

TEST_F(Kinds, CompressedAndDirectory) {
    expect_plain_stacks_with(of_yields({"-g", "-z"}));
    expect_plain_stacks_with(of_yields({"-g", "--threads"}));
    expect_plain_stacks_with(of_yields({"-g", "--threads=package", "-z"}));
}

TEST_F(Kinds, OtherFieldsAndRecords) {
    expect_plain_stacks_with(of_yields({"-g", "--buildid-mmap", "-k", "mono"}));
    expect_plain_stacks_with(
        of_yields({"-g", "--switch-events", "--namespaces", "--all-cgroups", "-d", "-W",
                   "--sample-identifier", "--user-regs", "--intr-regs"}));
}

TEST_F(Kinds, SeveralEventsAndGroups) {
    Recording several(java, Args{"-e", "page-faults/period=20/"} + of_yields());
    expect_plain_stacks(several.resolve({"--event", YIELD}));
    Result first = run_ok({perfmap(), "resolve", "-i", several.path});
    EXPECT_THAT(first.err, HasSubstr("samples of page-faults"));
    EXPECT_THAT(first.err, HasSubstr(std::string("left out: ") + YIELD));

    std::string group = std::string("{") + YIELD + ",syscalls:sys_exit_sched_yield}";
    expect_plain_stacks_with({"-g", "-c", "1", "-m", "2048", "-e", group});
}

TEST_F(Kinds, SystemWideAndLeaderSampling) {
    require_root();
    Cgroup cgroup;
    Args inside =
        Args{"sh", "-c", R"(echo $$ >"$0/cgroup.procs" && exec "$@")", cgroup.path} + java;
    expect_plain_stacks(Recording(inside, of_yields({"-g", "-a", "-G", cgroup.name})).resolve());

    // Before Linux 6.12, only events that are not inherited can carry counters.
    Recording led(inside, {"-g", "-a", "-c", "1", "-m", "2048", "-e",
                           std::string("{") + YIELD + ",task-clock}:S", "-G", cgroup.name});
    expect_plain_stacks(led.resolve({"--weight", "samples"}));
    expect_plain_stacks(led.resolve({"--weight", "samples", "--event", "task-clock"}));
}

TEST_F(Kinds, KilledRecorder) {
    TempDir dir;
    std::string path = dir / "perf.data";
    Process perf(perf_record(path, of_yields({"-g", "--no-buffering"})) +
                 Args{"--", "sh", "-c", R"("$@"; echo ended; read -r line)", "sh"} + java);
    perf.wait_for("ended");
    ASSERT_TRUE(wait_until([&] { return resolve(path).with("Yields.main").total() == 400; }));
    perf.signal(SIGKILL);
    perf.wait();
    Result result = run_ok({perfmap(), "resolve", "-i", path});
    expect_plain_stacks(Folded(result.out));
    EXPECT_THAT(result.err, HasSubstr("perf was killed"));
}

TEST_F(Kinds, StackCopiesAndNoChains) {
    Folded copied = Recording(java, of_yields({"--call-graph", "dwarf,4096", "-z"})).resolve();
    EXPECT_EQ(copied.with("Yields.often").total(), 300U);
    EXPECT_EQ(copied.with("Yields.seldom").total(), 100U);

    Recording flat(java, of_yields({}));
    EXPECT_EQ(flat.resolve().total(), perf_sample_count(flat.path));
    EXPECT_GE(flat.resolve().total(), 400U);
}

TEST_F(Kinds, ScriptText) {
    TempDir dir;
    auto stacks_in_text = [&](const Args &options) {
        Result text = run_ok(Args{"perf", "script", "-i", recording->path} + options);
        return stacks_of(resolve(dir.write("perf.txt", text.out)), true);
    };
    std::string expected = stacks_of(plain, true);
    EXPECT_EQ(stacks_in_text({}), expected);
    EXPECT_EQ(stacks_in_text({"--header", "--ns", "--show-task-events", "--show-mmap-events", "-F",
                              "+pid,+misc,+ip,+sym,+dso"}),
              expected);
    // With this option perf does not put records in order, and may lose the native names.
    std::string rounds =
        run_ok({"perf", "script", "-i", recording->path, "--show-round-events"}).out;
    std::string ordered = run_ok({"perf", "script", "-i", recording->path}).out;
    EXPECT_EQ(resolve(dir.write("rounds.txt", rounds)).total(),
              resolve(dir.write("ordered.txt", ordered)).total());
    for (const char *fields :
         {"comm,pid,tid,cpu,time,event,ip,sym,dso,trace", "comm,tid,event,ip,sym,dso",
          "comm,period,ip,sym,dso", "comm,ip,sym", "ip,sym,symoff,dso"}) {
        EXPECT_EQ(stacks_in_text({"-F", fields}), expected) << fields;
    }

    // Without the map perf names no Java frame, and the journal does.
    ASSERT_EQ(unlink(map_path(recording->pid).c_str()), 0);
    EXPECT_THAT(run_ok({"perf", "script", "-i", recording->path}).out, Not(HasSubstr("Yields")));
    EXPECT_EQ(stacks_in_text({}), expected);

    // The same text, had it been recorded before that JVM started.
    std::string early =
        run_ok(shell(R"(perf script -i "$1" | sed -E 's/ [0-9]+(\.[0-9]+:)/ 1\1/')") +
               Args{recording->path})
            .out;
    Result result = run_ok({perfmap(), "resolve", "-i", "-"}, {.input = early});
    EXPECT_THAT(result.out, Not(HasSubstr("Yields")));
    EXPECT_THAT(result.err, HasSubstr("started after the last sample"));
}

// Timer samples differ between runs, so here perf itself turns each kind into a plain file.
TEST(Sampling, EachKindGivesTheProfileOfItsPlainCopy) {
    for (const char *kind : {"-z", "--threads"}) {
        SCOPED_TRACE(kind);
        Recording recording(default_jdk().java({agentpath(), "Spin", "300"}),
                            {"-g", "-F", "5000", kind});
        std::string copy = recording.dir / "plain.data";
        run_ok({"perf", "inject", "--build-ids", "-i", recording.path, "-o", copy},
               {.env = {"HOME=" + recording.dir.path()}});
        Folded folded = recording.resolve({"--weight", "samples"});
        EXPECT_EQ(folded.total(), perf_sample_count(recording.path));
        EXPECT_EQ(run_ok({perfmap(), "resolve", "-i", recording.path, "--threads"}).out,
                  run_ok({perfmap(), "resolve", "-i", copy, "--threads"}).out);
    }
}

TEST(Sampling, LostSamplesAreReportedOnce) {
    require_tracepoints();
    // The workload stops perf while it runs, so that the one page of ring buffer overflows.
    Recording recording({"sh", "-c", R"(kill -STOP $PPID; "$@"; kill -CONT $PPID; "$@")", "sh",
                         "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500", "status=none"},
                        {"-c", "1", "-m", "1", "-e", "syscalls:sys_enter_write"});
    Result result = run_ok({perfmap(), "resolve", "-i", recording.path});
    int lost = std::stoi(result.err.substr(result.err.rfind(' ', result.err.find(" lost") - 1)));
    // A few of the records that the kernel lost are not samples.
    EXPECT_GT(lost, 400);
    EXPECT_NEAR(lost + Folded(result.out).total(), 1000, 100);
}

TEST(Sampling, OurOwnFoldedOutputReadsBackUnchanged) {
    Recording recording(default_jdk().java({agentpath(), "Spin", "300"}),
                        {"--call-graph", "dwarf"});
    for (const Args &detail :
         {Args{}, Args{"--threads", "--pids", "--lines", "--signatures", "--tiers"}}) {
        std::string first = run_ok(Args{perfmap(), "resolve", "-i", recording.path} + detail).out;
        ASSERT_THAT(first, HasSubstr("_[j]"));
        EXPECT_EQ(run_ok({perfmap(), "resolve", "-i", recording.dir.write("folded", first)}).out,
                  first);
    }
}
