// What `perfmap record` costs, and how soon it samples. To compare with async-profiler, set
// PERFMAP_ASYNC_PROFILER to the path of its libasyncProfiler.so.
#include "bench/bench.h"
#include "support/cpu.h"

#include <csignal>
#include <filesystem>
#include <glib.h>
#include <optional>
#include <sstream>

using namespace bench;

namespace {

void pause_for(double seconds) {
    g_usleep(static_cast<gulong>(seconds * (quick() ? 0.1 : 1) * G_USEC_PER_SEC));
}

double thread_cpu_seconds(pid_t pid, const std::string &name) {
    for (const auto &task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
        if (read_file(task.path() / "comm") == name + "\n") {
            return std::stod(read_file(task.path() / "schedstat")) / 1e9;
        }
    }
    throw std::runtime_error("no thread " + name);
}

Args record_command(const Process &jvm, const TempDir &dir, const Args &options) {
    require_root();
    return Args{perfmap(), "record", "-p", jvm.pid_text(), "-o", dir / "out.html"} + options;
}

// The numbers with which a workload answers a byte of input.
std::vector<double> ask(Process &jvm) {
    size_t seen = jvm.out().size();
    jvm.write("?");
    if (!wait_until([&] { return contains(jvm.out().substr(seen), "\n"); })) {
        throw std::runtime_error("the workload does not answer");
    }
    std::istringstream answer(jvm.out().substr(seen));
    return {std::istream_iterator<double>(answer), {}};
}

// What a profiler adds to a busy thread, as shares of that thread's own time.
struct Overhead {
    double pause = 0; // interrupts and signal handlers
    double all = 0;   // with other threads and the tool

    Overhead operator-(const Overhead &other) const {
        return {pause - other.pause, all - other.all};
    }
};

// Timing a fixed job could not resolve so little.
Overhead measure_overhead(Process &jvm, const Process *tool, double seconds) {
    auto others = [&] {
        return cpu_seconds(jvm.pid()) - thread_cpu_seconds(jvm.pid(), "bystander") +
               (tool != nullptr ? cpu_seconds(tool->pid()) : 0);
    };
    std::vector<double> before = ask(jvm);
    double others_before = others();
    pause_for(seconds);
    double used = others() - others_before;
    std::vector<double> after = ask(jvm);
    double lost = (after.at(0) - before.at(0)) / 1e9;
    double kept = (after.at(1) - before.at(1)) / 1e9;
    return {lost / kept, (lost + used) / kept};
}

// A profiler that is JVM flags, or `record` with options, or neither.
struct Profiler {
    Args flags;
    std::optional<Args> record_options;
};

// A JVM under a profiler.
struct Profiled {
    Profiled(const Profiler &profiler, const Args &workload)
        : jvm(default_jdk().java(profiler.flags + workload), {.directory = dir.path()}) {
        jvm.wait_for("ready");
        if (profiler.record_options) {
            tool = std::make_unique<Process>(record_command(jvm, dir, *profiler.record_options));
            tool->wait_for("sampling until");
        }
    }

    TempDir dir;
    Process jvm;
    std::unique_ptr<Process> tool;
};

Overhead steady_overhead(const Profiler &profiler, const Args &workload, double seconds) {
    Profiled run(profiler, workload);
    pause_for(2);
    return measure_overhead(run.jvm, run.tool.get(), seconds);
}

std::optional<Profiler> async_profiler(const std::string &options) {
    const char *library = g_getenv("PERFMAP_ASYNC_PROFILER");
    if (library == nullptr) {
        return {};
    }
    return Profiler{{format("-agentpath:%s=start,%s", library, options.c_str())}};
}

// The CPU seconds for each of the workload's rounds, and the rounds in a second.
std::pair<double, double> polling_cost(const Profiler &profiler) {
    Profiled run(profiler, {"ThreadHabits", "poll", "20"});
    pause_for(2);
    std::vector<double> before = ask(run.jvm);
    double cpu_before = cpu_seconds(run.jvm.pid());
    pause_for(4);
    std::vector<double> after = ask(run.jvm);
    double rounds = after.at(0) - before.at(0);
    return {(cpu_seconds(run.jvm.pid()) - cpu_before) / rounds,
            rounds / (after.at(2) - before.at(2)) * 1e9};
}

} // namespace

TEST(record, overhead) {
    auto percent = [](const Profiler &profiler) {
        return 100 * steady_overhead(profiler, {"Bystander"}, 8).all;
    };
    double idle = percent({});
    double jfr = percent({{"-XX:StartFlightRecording=settings=profile"}}) - idle;
    std::string peers = format("JFR (profile): %.2f%%", jfr);
    if (auto peer = async_profiler("event=cpu,interval=10101us")) {
        peers += format("; async-profiler: %.2f%%", percent(*peer) - idle);
    }
    for (const char *mode : {"dwarf", "fp"}) {
        double ours = percent({{}, Args{"--call-graph", mode}}) - idle;
        report({format("`record --call-graph %s` at 99 Hz, all steady costs", mode),
                format("%.2f%% of a busy thread", ours), peers, "", "under 1%", ours < 1});
    }
}

// At 1 kHz, a share of a thousandth is a microsecond for each sample.
TEST(record, sample_cost) {
    Args workload = {"Bystander", "100"};
    Overhead idle = steady_overhead({}, workload, 6);
    Overhead ours = steady_overhead({{}, Args{"-F", "1000"}}, workload, 6) - idle;
    auto peer = async_profiler("event=cpu,interval=1ms");
    Overhead theirs = peer ? steady_overhead(*peer, workload, 6) - idle : Overhead{};
    auto add_row = [&](const char *what, double Overhead::*part, double target) {
        double ratio = peer ? ours.*part / theirs.*part : 0;
        report({format("A sample 100 calls deep at 1 kHz: %s", what),
                format("%.1f µs", ours.*part * 1000),
                peer ? format("async-profiler: %.1f µs", theirs.*part * 1000) : "",
                peer ? format("%.2fx", ratio) : "", format("at most %.1fx", target),
                ratio <= target});
    };
    add_row("the pause and the tool's CPU time", &Overhead::all, 0.5);
    add_row("the pause alone", &Overhead::pause, 0.4);
}

TEST(record, wall) {
    double idle = steady_overhead({}, {"Bystander"}, 6).all;
    double ours = steady_overhead({{}, Args{"-e", "wall"}}, {"Bystander"}, 6).all - idle;
    auto peer = async_profiler("event=wall,interval=10101us");
    double theirs = peer ? steady_overhead(*peer, {"Bystander"}, 6).all - idle : 0;
    report({"`record -e wall` at 99 Hz, all steady costs",
            format("%.2f%% of a busy thread", 100 * ours),
            peer ? format("async-profiler: %.2f%%", 100 * theirs) : "",
            peer ? format("%.2fx", ours / theirs) : "", "at most 1x", !peer || ours <= theirs});
}

TEST(record, short_waits) {
    auto [idle_cpu, idle_rate] = polling_cost({});
    auto [cpu, rate] = polling_cost({{}, Args{"--off-cpu"}});
    report({"`record --off-cpu` on 20 threads that each wait 1 ms at a time",
            format("%.2fx the CPU time for each wait; %.2fx the waits", cpu / idle_cpu,
                   rate / idle_rate),
            "", "", "under 10% slower", rate > 0.9 * idle_rate && cpu < 1.1 * idle_cpu});
}

TEST(record, h2) {
    TempDir dir;
    Process jvm(h2_workload({}, 600000));
    jvm.wait_for("ready");
    pause_for(3);
    Process tool(record_command(jvm, dir, {}));
    pause_for(3);
    double tool_before = cpu_seconds(tool.pid());
    double jvm_before = cpu_seconds(jvm.pid());
    pause_for(8);
    double steady = cpu_seconds(tool.pid()) - tool_before;
    double share = 100 * steady / (cpu_seconds(jvm.pid()) - jvm_before);
    tool.signal(SIGINT);
    Result result = tool.wait();
    ASSERT_EQ(result.status, 0) << result;
    report(
        {"`record` at 99 Hz on H2: sampler and resolver",
         format("%.2f%% of its CPU; %.2f s more to start and finish", share, result.cpu - steady),
         "", "", "under 1%", share < 1});

    result = run_ok(record_command(jvm, dir, {"-F", "999", "-d", quick() ? "0.3" : "5"}));
    size_t at = result.err.rfind(' ', result.err.find(" lost,") - 1);
    long lost = std::stol(result.err.substr(at));
    report({"`record` at 999 Hz on H2",
            format("%ld samples lost; %ld MB", lost, result.peak_kib / 1024), "", "", "none lost",
            lost == 0});
}

// The saved recording holds the first sample's time on the same clock.
TEST(record, first_sample) {
    require_perf();
    std::vector<double> delays;
    for (int round = 0; round < (quick() ? 1 : 3); round++) {
        TempDir dir;
        Process jvm(h2_workload({}, 600000));
        jvm.wait_for("ready");
        pause_for(2);
        double start = static_cast<double>(g_get_monotonic_time()) / G_USEC_PER_SEC;
        run_ok(record_command(jvm, dir, {"-d", "0.3", "--save", dir / "saved"}));
        std::string times =
            run_ok({"perf", "script", "-G", "-F", "time", "-i", dir / "saved/perf.data"}).out;
        delays.push_back(std::stod(times) - start);
    }
    std::sort(delays.begin(), delays.end());
    double median = delays[delays.size() / 2];
    report({"`record -p` on H2, from command to first sample", format("%.2f s", median), "", "",
            "under 0.5 s", median < 0.5});
}
