// `perfmap record` at both levels, with no perf on PATH, on tests/workloads/ThreadHabits.java.
#include "support/support.h"

#include <csignal>
#include <sstream>

#include "support/cpu.h"

namespace {

constexpr double SECOND = 1e9;
constexpr long MIB_IN_KIB = 1024;

struct Tallies {
    double first = 0, second = 0, clock = 0;
};

class Habit {
  public:
    explicit Habit(const Args &command) : process(command) {
        process.wait_for("ready");
    }
    Tallies tallies() {
        size_t seen = process.out().size();
        process.write("?");
        EXPECT_TRUE(wait_until([&] { return contains(process.out().substr(seen), "\n"); }));
        Tallies now;
        std::istringstream(process.out().substr(seen)) >> now.first >> now.second >> now.clock;
        return now;
    }

    Process process;
};

struct Outcome {
    Folded profile;
    Result result;
    Tallies during; // by how much they grew
    double cpu = 0; // the JVM's, in seconds
};

using Until = std::function<bool(const Outcome &)>;

Until has_used(double cpu_seconds) {
    return [=](const Outcome &so_far) { return so_far.cpu >= cpu_seconds; };
}

// For waits, the clock is the measure of what there is to sample.
Until has_lasted(double seconds) {
    return [=](const Outcome &so_far) { return so_far.during.clock >= seconds * SECOND; };
}

double weight_of(const Folded &profile, const std::string &frame) {
    return static_cast<double>(profile.with(frame).total());
}

// The launcher's thread waits from the start of a recording to its end.
double length_of(const Folded &waits) {
    return weight_of(waits, "JLI_Launch");
}

Args small_jvm(const Jdk &jdk, const Args &arguments) {
    return jdk.java(Args{"-XX:+UseSerialGC", "-Xmx128m"} + arguments);
}

class Habits : public testing::TestWithParam<const char *> {
  protected:
    void SetUp() override {
        require_root();
        jdk = default_jdk();
    }
    static bool has_bpf() {
        return std::string(GetParam()) == "bpf";
    }
    static RunOptions without_perf() {
        return {
            .env = {"PATH=/nonexistent", has_bpf() ? "PERFMAP_SAMPLER" : "PERFMAP_SAMPLER=rings"}};
    }
    Args record_command(const Habit &habit, const Args &options) const {
        return tool + Args{"record", "-p", habit.process.pid_text(), "--format", "folded"} +
               options;
    }
    Outcome record(Habit &habit, const Args &options, const Until &done) const {
        Process recorder(record_command(habit, options), without_perf());
        recorder.wait_for("sampling until");
        Tallies before = habit.tallies();
        double cpu_before = cpu_seconds(habit.process.pid());
        Outcome outcome;
        EXPECT_TRUE(wait_until([&] {
            Tallies now = habit.tallies();
            outcome.during = {now.first - before.first, now.second - before.second,
                              now.clock - before.clock};
            outcome.cpu = cpu_seconds(habit.process.pid()) - cpu_before;
            return done(outcome);
        }));
        recorder.signal(SIGINT);
        outcome.result = recorder.wait();
        EXPECT_EQ(outcome.result.status, 0) << outcome.result;
        outcome.profile = Folded(outcome.result.out);
        return outcome;
    }
    void expect_idle_threads(int count, long most_kib) const {
        Habit habit(small_jvm(jdk, {"ThreadHabits", "idle", std::to_string(count)}));
        Outcome outcome = record(habit, {"--off-cpu"}, has_lasted(2));
        double length = length_of(outcome.profile);
        EXPECT_GE(length, outcome.during.clock);
        EXPECT_NEAR(weight_of(outcome.profile, "ThreadHabits.idle") / count, length, length / 50)
            << outcome.profile;
        EXPECT_LT(outcome.result.peak_kib, most_kib);
    }

    Jdk jdk;
    Args tool = {perfmap()};
};

std::string level_name(const testing::TestParamInfo<const char *> &info) {
    return info.param;
}

} // namespace

INSTANTIATE_TEST_SUITE_P(, Habits, testing::Values("bpf", "rings"), level_name);

TEST_P(Habits, ThreadsThatComeAndGoDoNotSpoilTheStart) {
    Habit habit(small_jvm(jdk, {agentpath(), "ThreadHabits", "churn", "200"}));
    for (int round = 0; round < 10; round++) {
        Result result = run(record_command(habit, {"-e", "wall", "-d", "0.05"}), without_perf());
        ASSERT_EQ(result.status, 0) << result;
        ASSERT_GT(weight_of(Folded(result.out), "ThreadHabits.idle"), 0) << result;
        ASSERT_THAT(result.err, HasSubstr(has_bpf() ? "BPF" : "perf rings"));
    }
}

TEST_P(Habits, BriefThreadsWeighTheirCpuTimeOrElseAreReported) {
    Habit habit(small_jvm(jdk, {"ThreadHabits", "spawn"}));
    if (!has_bpf()) {
        EXPECT_THAT(record(habit, {}, has_used(2)).result.err, HasSubstr("samples cover only"));
        return;
    }
    Outcome outcome = record(habit, {"-F", "1999", "--weight", "period"}, has_used(4));
    Tallies truth = outcome.during;
    EXPECT_NEAR(weight_of(outcome.profile, "parentWork"), truth.first, truth.first / 10);
    EXPECT_NEAR(weight_of(outcome.profile, "childWork"), truth.second, truth.second / 10);
    EXPECT_THAT(outcome.result.err, Not(HasSubstr("samples cover only")));
}

TEST_P(Habits, ManyShortWaitsAddUpInLittleMemory) {
    Habit habit(small_jvm(jdk, {"ThreadHabits", "poll", "20"}));
    Result result =
        run_ok(record_command(habit, {"--off-cpu", "--threads", "-d", "3"}), without_perf());
    Folded pollers = Folded(result.out).with("[poll]");
    double length = length_of(Folded(result.out));
    EXPECT_GE(length, 3 * SECOND);
    EXPECT_NEAR(static_cast<double>(pollers.total()), 20 * length, 20 * length / 10);
    Folded blocked = pollers.where([](auto &stack) { return !stack.has("[waiting for CPU]"); });
    EXPECT_GT(blocked.share("ThreadHabits.poll"), 0.9) << blocked;
    EXPECT_LT(result.peak_kib, 100 * MIB_IN_KIB);
    EXPECT_THAT(result.err, HasSubstr(" 0 lost"));
    EXPECT_THAT(result.err, Not(HasSubstr("frame pointers")));
}

TEST_P(Habits, ShortAndLongWaitsKeepTheirShares) {
    Habit habit(small_jvm(jdk, {"ThreadHabits", "alternate", "16"}));
    Outcome outcome = record(habit, {"-e", "wall", "-F", "499", "--threads"}, has_lasted(4));
    Folded waits = outcome.profile.with("[alternate]");
    // The recording starts a little before the tallies, and ends a little after them.
    double scale = length_of(outcome.profile) / outcome.during.clock;
    double truth = (outcome.during.first + outcome.during.second) * scale;
    EXPECT_NEAR(static_cast<double>(waits.total()), truth, truth / 10);
    // The tallies include waiting for a CPU, which has a stack only with BPF.
    double stackless = has_bpf() ? 0 : weight_of(waits, "[waiting for CPU]");
    for (auto [frame, time] : {std::pair("shortWait", outcome.during.first * scale),
                               std::pair("longWait", outcome.during.second * scale)}) {
        EXPECT_LT(weight_of(waits, frame), time * 1.1) << frame;
        EXPECT_GT(weight_of(waits, frame) + stackless, time * 0.9) << frame;
    }
    EXPECT_GT(waits.with("longWait").share("futex"), 0.9) << waits;
}

TEST_P(Habits, WaitingForACpuIsNotBeingBlocked) {
    std::string cpu = std::to_string(sched_getcpu());
    Habit habit(Args{"taskset", "-c", cpu} + small_jvm(jdk, {"ThreadHabits", "spin", "4"}));
    Outcome outcome = record(habit, {"-e", "wall", "-F", "499", "--threads"}, has_used(1.5));
    Folded spinners = outcome.profile.with("[spin]");
    double length = length_of(outcome.profile);
    double waiting = weight_of(spinners, "[waiting for CPU]");
    EXPECT_NEAR(static_cast<double>(spinners.total()), 4 * length, 4 * length / 10);
    EXPECT_NEAR(static_cast<double>(spinners.total()) - waiting, outcome.cpu * SECOND,
                outcome.cpu * SECOND / 4)
        << spinners;
}

TEST_P(Habits, SixThousandIdleThreadsWeighTheWholeTime) {
    expect_idle_threads(6000, 200 * MIB_IN_KIB);
}

class WithRings : public Habits {};
INSTANTIATE_TEST_SUITE_P(, WithRings, testing::Values("rings"), level_name);

TEST_P(WithRings, AnOrdinaryUserGetsWholeStacks) {
    if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) != 2) {
        skip("kernel.perf_event_paranoid is not 2");
    }
    TempDir dir;
    run_ok({"cp", "-r", perfmap(), agent(), workload_classes(), dir.path()});
    run_ok({"chmod", "-R", "a+rX", dir.path()});
    Args as_user = {require_tool("setpriv"), "--reuid=4711", "--regid=4711", "--clear-groups"};
    tool = as_user + Args{dir / "perfmap"};
    Habit habit(as_user +
                Args{require_jdk(17).tool("java"), "-cp", dir / "classes", "ThreadHabits", "spin"});
    Outcome outcome = record(habit, {"--threads"}, has_used(1));
    EXPECT_GT(outcome.profile.with("[spin]").share("Thread.run"), 0.97) << outcome.profile;
    EXPECT_THAT(outcome.result.err, HasSubstr("user code only"));

    outcome = record(habit, {"-e", "wall", "--threads"}, has_used(0.3));
    EXPECT_GT(outcome.profile.with("[Finalizer]").share("Object.wait"), 0.99) << outcome.profile;
    EXPECT_THAT(run(record_command(habit, {"-e", "cs", "-d", "1"})).err,
                HasSubstr("sudo sysctl kernel.perf_event_paranoid=1"));
}

class WithBpf : public Habits {};
INSTANTIATE_TEST_SUITE_P(, WithBpf, testing::Values("bpf"), level_name);

TEST_P(WithBpf, TwentyThousandThreadsWork) {
    expect_idle_threads(20000, 400 * MIB_IN_KIB);
}

TEST_P(WithBpf, FourHundredKibOfStackAreWhole) {
    Habit habit(small_jvm(jdk, {"-Xint", "ThreadHabits", "deep", "4400"}));
    Folded deep = record(habit, {"--threads", "-F", "999"}, has_used(1.2)).profile.with("[deep]");
    EXPECT_GE(deep.share([](const Stack &stack) {
        auto is_level = [](auto &frame) { return contains(frame, "descend"); };
        return stack.has("Thread.run") &&
               std::count_if(stack.frames.begin(), stack.frames.end(), is_level) == 4401;
    }),
              0.999);
}

// These keep a buffer of 64 KiB on the stack, of which they touch only a part.
TEST_P(WithBpf, SocketCallsOfOldJdksAreWhole) {
    for (int version : {8, 11}) {
        Habit habit(small_jvm(require_jdk(version), {agentpath(), "ThreadHabits", "socket"}));
        Folded calls =
            record(habit, {"-F", "2999"}, has_used(1.5)).profile.with("Java_java_net_Socket");
        EXPECT_GT(calls.total(), 1000U);
        EXPECT_GE(calls.share("ThreadHabits.echo"), 0.999) << version << calls;
    }
}

TEST_P(WithBpf, ProcessesAreFoundByThePidsOfTheToolsNamespace) {
    Args record = tool + Args{"record", "--format", "folded", "-o", "/dev/stdout", "--pids", "--"};
    Result result = run_ok(Args{"unshare", "--pid", "--fork", "--mount-proc"} + record +
                           Args{"sh", "-c", "head -c 100M /dev/zero | sha1sum >&2"});
    EXPECT_THAT(result.err, HasSubstr("BPF"));
    EXPECT_THAT(Folded(result.out).with("sha1sum-").stacks.at(0).frames.at(0),
                testing::MatchesRegex("sha1sum-[0-9]{1,2}"));
}
