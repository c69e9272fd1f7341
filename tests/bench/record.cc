// What `perfmap record` costs, and how soon it samples. To compare with async-profiler, set
// PERFMAP_ASYNC_PROFILER to the path of its libasyncProfiler.so.
#include "bench/bench.h"
#include "support/cpu.h"

#include <csignal>
#include <filesystem>
#include <glib.h>
#include <sstream>

using namespace bench;

namespace {

void pause_for(double seconds) {
    g_usleep(static_cast<gulong>(seconds * (quick() ? 0.1 : 1) * G_USEC_PER_SEC));
}

double cpu_with_children(Process &process) {
    double seconds = cpu_seconds(process.pid());
    for (pid_t child : process.descendants()) {
        seconds += cpu_seconds(child);
    }
    return seconds;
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
    require_perf();
    return Args{perfmap(), "record", "-p", jvm.pid_text(), "-o", dir / "out.html"} + options;
}

// Seconds so far: the bystander's own, and all that others took or used.
struct Tally {
    double useful = 0;
    double overhead = 0;
};

Tally tally(Process &jvm, Process *tool) {
    size_t seen = jvm.out().size();
    jvm.write("?");
    if (!wait_until([&] { return contains(jvm.out().substr(seen), "\n"); })) {
        throw std::runtime_error("the bystander does not answer");
    }
    double lost = 0;
    double kept = 0;
    std::istringstream(jvm.out().substr(seen)) >> lost >> kept;
    double others = cpu_seconds(jvm.pid()) - thread_cpu_seconds(jvm.pid(), "bystander");
    return {kept / 1e9, lost / 1e9 + others + (tool != nullptr ? cpu_with_children(*tool) : 0)};
}

// The percentage that interrupts, signal handlers, other threads and other processes add to a
// busy thread, once all has warmed up. Timing a fixed job could not resolve so little.
double steady_overhead(const Args &flags, const Args *record_options = nullptr) {
    TempDir dir;
    Process jvm(default_jdk().java(flags + Args{"Bystander"}), {.directory = dir.path()});
    jvm.wait_for("ready");
    std::unique_ptr<Process> tool;
    if (record_options != nullptr) {
        tool = std::make_unique<Process>(record_command(jvm, dir, *record_options));
    }
    pause_for(3);
    Tally before = tally(jvm, tool.get());
    pause_for(12);
    Tally after = tally(jvm, tool.get());
    return 100 * (after.overhead - before.overhead) / (after.useful - before.useful);
}

} // namespace

TEST(record, overhead) {
    double idle = steady_overhead({});
    double jfr = steady_overhead({"-XX:StartFlightRecording=settings=profile"}) - idle;
    std::string peers = format("JFR (profile): %.2f%%", jfr);
    if (const char *library = g_getenv("PERFMAP_ASYNC_PROFILER")) {
        std::string flag = format("-agentpath:%s=start,event=cpu,interval=10101us", library);
        peers += format("; async-profiler: %.2f%%", steady_overhead({flag}) - idle);
    }
    for (const char *mode : {"dwarf", "fp"}) {
        Args options = {"--call-graph", mode};
        double ours = steady_overhead({}, &options) - idle;
        report({format("`record --call-graph %s` at 99 Hz, all steady costs", mode),
                format("%.2f%% of a busy thread", ours), peers, "", "under 1%", ours < 1});
    }
}

TEST(record, h2) {
    TempDir dir;
    Process jvm(h2_workload({}, 600000));
    jvm.wait_for("ready");
    pause_for(3);
    Process tool(record_command(jvm, dir, {}));
    pause_for(3);
    double tool_before = cpu_with_children(tool);
    double jvm_before = cpu_seconds(jvm.pid());
    pause_for(8);
    double steady = cpu_with_children(tool) - tool_before;
    double share = 100 * steady / (cpu_seconds(jvm.pid()) - jvm_before);
    tool.signal(SIGINT);
    Result result = tool.wait();
    ASSERT_EQ(result.status, 0) << result;
    report(
        {"`record` at 99 Hz on H2: perf and resolver",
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
