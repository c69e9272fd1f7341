// The static probes, under real perf and bpftrace. Each test probes its own copy of the library, so
// that no other process is touched.
#include <csignal>
#include <fcntl.h>
#include <sstream>
#include <sys/file.h>

#include "e2e/trace/tracing.h"

namespace {

// Tracers need tracefs, which is mounted for one command.
Args with_tracefs(const Args &command) {
    const char *script = R"sh(
        mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
        exec "$@")sh";
    return Args{"unshare", "--mount", "sh", "-c", script, "sh"} + command;
}

std::string private_library(const TempDir &dir) {
    require_root();
    if (run(with_tracefs({"test", "-f", "/sys/kernel/tracing/uprobe_events"})).status != 0) {
        skip("this kernel has no uprobes");
    }
    return dir.write("libperfmap.so", read_file(agent()));
}

// perf's events for all of the probes. Their names are global, so tests take turns.
class PerfEvents {
  public:
    PerfEvents(const TempDir &dir, const std::string &library, const Args &probes)
        : probe_(with_tracefs({"perf", "--buildid-dir", dir / "cache", "probe"})),
          turn_(open("/sys/bus/event_source/devices/uprobe", O_RDONLY | O_CLOEXEC)) {
        flock(turn_, LOCK_EX);
        Args additions = {"-x", library};
        for (const std::string &probe : probes) {
            additions = additions + Args{"--add", "sdt_perfmap:" + probe};
            removals_ = removals_ + Args{"--del", "sdt_perfmap:" + probe};
        }
        run_ok(probe_ + additions);
    }
    ~PerfEvents() {
        run(probe_ + removals_);
        close(turn_);
    }
    PerfEvents(const PerfEvents &) = delete;
    PerfEvents &operator=(const PerfEvents &) = delete;

  private:
    Args probe_, removals_;
    int turn_;
};

std::map<std::string, uint64_t> parse_counts(const std::string &report) {
    std::map<std::string, uint64_t> counts;
    for (const std::string &line : split(report)) {
        if (contains(line, ",sdt_perfmap:")) {
            counts[split(split(line, ',').at(2), ':').at(1)] = std::stoull(line);
        }
    }
    return counts;
}

// In the output of -verbose:gc.
uint64_t pauses_in(const std::string &log) {
    uint64_t count = 0;
    for (const std::string &line : split(log)) {
        count += contains(line, " Pause ") || contains(line, "[Full GC") ||
                 (contains(line, "[GC ") && !contains(line, "concurrent"));
    }
    return count;
}

// bpftrace misses a SIGINT that comes while it is printing, but it always ends with its process.
Result end_tracing(Process &jvm, Process &bpftrace) {
    jvm.signal(SIGKILL);
    jvm.wait();
    return bpftrace.wait();
}

} // namespace

class Probes : public JdkTest {};
PM_ON_JDKS(Probes, 8);

TEST_P(Probes, PerfCountsWhatTheJvmLogs) {
    require_perf();
    std::string library = private_library(dir);
    PerfEvents events(dir, library,
                      {"vm_init", "vm_death", "gc_begin", "gc_end", "method_compiled",
                       "method_unloaded", "thread_start", "thread_end", "method_entry",
                       "method_return"});
    for (const char *collector : {"-XX:+UseG1GC", "-XX:+UseSerialGC"}) {
        Result result = run_ok(
            with_tracefs(Args{"perf", "stat", "-x,", "-e", "sdt_perfmap:*", "--"} +
                         jdk.java({"-agentpath:" + library + "=trace=TraceCalls.flaky", collector,
                                   "-verbose:gc", "-Xmx64m", "-Xbatch", "TraceCalls", "thousand",
                                   "block", "release", "unload", "collect"})));
        auto counts = parse_counts(result.err);
        EXPECT_GE(counts.at("gc_begin"), 3U);
        EXPECT_EQ(counts.at("gc_begin"), pauses_in(result.out)) << result;
        EXPECT_EQ(counts.at("gc_end"), counts.at("gc_begin"));
        EXPECT_EQ(counts.at("vm_init"), 1U);
        EXPECT_EQ(counts.at("vm_death"), 1U);
        EXPECT_EQ(counts.at("method_entry"), 1000U);
        EXPECT_EQ(counts.at("method_return"), 1000U);
        for (const char *probe :
             {"method_compiled", "method_unloaded", "thread_start", "thread_end"}) {
            EXPECT_GT(counts.at(probe), 0U) << probe << " with " << collector;
        }
    }
}

TEST(Bpftrace, ReadsTheArgumentsInARunningJvm) {
    TempDir dir;
    std::string bpftrace = require_tool("bpftrace");
    std::string library = private_library(dir);
    Calls jvm(default_jdk().java({"-agentpath:" + library + "=trace=TraceCalls.flaky,trace=*.line",
                                  "-XX:+UseSerialGC", "-verbose:gc", "-Xmx64m", "-Xbatch"}));
    // bpftrace does not say when it listens. So each probe reports its first hit, and counting
    // begins with the step `line`.
    const std::pair<std::string, std::string> actions[] = {
        {"gc_begin", "@begin = count();"},
        {"gc_end", "@end = count();"},
        {"thread_start", "@started[str(arg0)] = count();"},
        {"thread_end", "@ended[str(arg0)] = count();"},
        {"method_compiled", "@compiled[str(arg0), str(arg1), arg3 > 0 && arg4 > 0] = count();"},
        {"method_entry", "@entry[str(arg0), str(arg1), str(arg2)] = count();"},
        {"method_return", "@left[str(arg1), arg3 > 0, arg4] = count();"},
    };
    std::ostringstream program;
    for (const auto &[probe, action] : actions) {
        program << "usdt:" << library << ":perfmap:" << probe << " /pid == " << jvm.pid() << "/ {"
                << "if (!@" << probe << ") { @" << probe << " = 1; printf(\"hit\\n\"); }"
                << "if (@on) { " << action << " }"
                << (probe == "method_return" ? "if (str(arg1) == \"line\") { @on = 1; }" : "")
                << "}";
    }
    Process tracer(
        with_tracefs({bpftrace, "-B", "line", "-p", jvm.pid_text(), "-e", program.str()}));
    ASSERT_TRUE(wait_until([&] {
        for (const char *step : {"thousand", "block", "release", "unload"}) {
            jvm.step(step);
        }
        auto lines = split(tracer.out());
        return !tracer.running() || std::count(lines.begin(), lines.end(), "hit") >= 7;
    }));

    jvm.step("line");
    for (const char *step : {"collect", "thousand", "named", "hot"}) {
        jvm.step(step);
    }
    jvm.step("unload"); // Gives the JVM time to report its compilations.
    Result result = end_tracing(jvm, tracer);
    std::string log = jvm.out().substr(jvm.out().rfind("thrown at"));
    EXPECT_EQ(number_after(result.out, "@begin: "), pauses_in(log)) << result;
    EXPECT_EQ(number_after(result.out, "@end: "), pauses_in(log));
    for (const char *line :
         {"@entry[TraceCalls, flaky, (I)I]: 1000\n", "@left[flaky, 1, 0]: 750\n",
          "@left[flaky, 1, 1]: 250\n", "@started[a thread with a long name]: 1\n",
          "@ended[a thread with a long name]: 1\n", "@compiled[TraceCalls, tiny, 1]"}) {
        EXPECT_THAT(result.out, HasSubstr(line));
    }
}

TEST(Bpftrace, TurnsOnTheProbesOfAllocationsAndLocks) {
    TempDir dir;
    std::string bpftrace = require_tool("bpftrace");
    std::string library = private_library(dir);
    Process jvm(default_jdk().java({"-agentpath:" + library, "-Xmx64m", "Problems"}));
    jvm.wait_for("ready");
    std::string probe = "usdt:" + library + ":perfmap:";
    std::string ours = " /pid == " + jvm.pid_text() + " && ";
    std::string program = probe + "alloc" + ours + R"(arg1 == 524288 && !@a/ { @a = 1; )" +
                          R"(printf("new %s for %d\n", str(arg0), arg2 >= arg1); } )" + probe +
                          "lock_wait" + ours +
                          R"(arg1 > 50000000/ { printf("waited for %s\n", str(arg0)); })";
    Process tracer(with_tracefs({bpftrace, "-B", "line", "-p", jvm.pid_text(), "-e", program}));
    int rounds = 0;
    EXPECT_TRUE(wait_until([&] {
        jvm.write("alloc lock\n");
        jvm.wait_for("done " + std::to_string(++rounds) + "\n");
        std::string out = tracer.out();
        return contains(out, "new [B for 1\n") && contains(out, "waited for Problems$Till\n") &&
               contains(out, "waited for java.util.concurrent.locks.ReentrantLock\n");
    })) << tracer.out()
        << tracer.err();
    end_tracing(jvm, tracer);
}

TEST(TraceOption, SaysWhatIsWrong) {
    Result bad = run(default_jdk().java({agentpath("trace=total"), "TraceCalls", "line"}));
    EXPECT_NE(bad.status, 0);
    EXPECT_THAT(bad.err, HasSubstr("trace=total: a pattern is CLASS.METHOD"));

    Result refused = run_ok(default_jdk().java(
        {agentpath("trace=TraceCalls.codeSize,trace=Cart.total"), "TraceCalls", "line"}));
    EXPECT_THAT(refused.err, HasSubstr("cannot trace TraceCalls.codeSize: it is native"));
    EXPECT_THAT(refused.err, HasSubstr("trace=Cart.total matched no method"));
    EXPECT_THAT(refused.err, Not(HasSubstr("codeSize matched no method")));
}
