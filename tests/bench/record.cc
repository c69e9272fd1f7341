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

using Figures = std::vector<double>;
// Takes figures over a while. `tool` is null unless the profiler is a process of its own.
using Gauge = std::function<Figures(Process &jvm, const Process *tool)>;
// Takes the figures with the profiler attached, and detaches it again.
using Profiler = std::function<Figures(Process &jvm, const Gauge &gauge)>;

constexpr double WARM_UP = 1.2;
constexpr double WINDOW = 1.5;

Profiler perfmap_record(const Args &options) {
    return [=](Process &jvm, const Gauge &gauge) {
        TempDir dir;
        Process tool(record_command(jvm, dir, options));
        tool.wait_for("sampling until");
        pause_for(WARM_UP);
        Figures figures = gauge(jvm, &tool);
        tool.signal(SIGINT);
        EXPECT_EQ(tool.wait().status, 0);
        return figures;
    };
}

// One that lives in the JVM, and is started and stopped by commands of jcmd's.
Profiler in_process(const Args &start, const Args &stop) {
    return [=](Process &jvm, const Gauge &gauge) {
        Args jcmd = {default_jdk().tool("jcmd"), jvm.pid_text()};
        run_ok(jcmd + start);
        pause_for(WARM_UP);
        Figures figures = gauge(jvm, nullptr);
        run_ok(jcmd + stop);
        return figures;
    };
}

// Empty without the library.
Profiler async_profiler(const std::string &options) {
    std::string library = async_profiler_library();
    if (library.empty()) {
        return {};
    }
    return in_process({"JVMTI.agent_load", library, "\"start," + options + "\""},
                      {"JVMTI.agent_load", library, "\"stop,file=/dev/null\""});
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

// The medians for no profiler, and then for each; empty for one that is empty. They take turns on
// one JVM, so that the machine's changing load falls on all alike.
std::vector<Figures> take_turns(const Args &workload, const Gauge &gauge,
                                std::vector<Profiler> profilers) {
    TempDir dir;
    Process jvm(default_jdk().java(workload), {.directory = dir.path()});
    jvm.wait_for("ready");
    pause_for(WARM_UP);
    profilers.insert(profilers.begin(),
                     [](Process &same, const Gauge &plain) { return plain(same, nullptr); });
    std::vector<std::map<size_t, std::vector<double>>> series(profilers.size());
    for (int round = 0; round < (quick() ? 1 : 5); round++) {
        for (size_t i = 0; i < profilers.size(); i++) {
            Figures figures = profilers[i] ? profilers[i](jvm, gauge) : Figures{};
            for (size_t figure = 0; figure < figures.size(); figure++) {
                series[i][figure].push_back(figures[figure]);
            }
        }
    }
    std::vector<Figures> medians(profilers.size());
    for (size_t i = 0; i < profilers.size(); i++) {
        for (const auto &[figure, values] : series[i]) {
            medians[i].push_back(median(values));
        }
    }
    return medians;
}

// Shares of a busy thread's own time: what interrupts and signal handlers take from it, and that
// together with what other threads and the tool use. Timing a fixed job could not resolve so
// little.
enum { PAUSE, ALL_COSTS };

Figures gauge_bystander(Process &jvm, const Process *tool) {
    auto others = [&] {
        return cpu_seconds(jvm.pid()) - thread_cpu_seconds(jvm.pid(), "bystander") +
               (tool != nullptr ? cpu_seconds(tool->pid()) : 0);
    };
    Figures before = ask(jvm);
    double others_before = others();
    pause_for(WINDOW);
    double used = others() - others_before;
    Figures after = ask(jvm);
    double lost = (after.at(0) - before.at(0)) / 1e9;
    double kept = (after.at(1) - before.at(1)) / 1e9;
    return {lost / kept, (lost + used) / kept};
}

enum { CPU_PER_WAIT, WAITS_A_SECOND };

Figures gauge_polling(Process &jvm, const Process * /*tool*/) {
    Figures before = ask(jvm);
    double cpu_before = cpu_seconds(jvm.pid());
    pause_for(WINDOW);
    Figures after = ask(jvm);
    double waits = after.at(0) - before.at(0);
    return {(cpu_seconds(jvm.pid()) - cpu_before) / waits,
            waits / (after.at(2) - before.at(2)) * 1e9};
}

// A row for what perfmap, at index 1, and async-profiler, at 2, add to a figure.
void compare_added(const std::string &what, const std::vector<Figures> &all, size_t figure,
                   const char *unit, double scale, double target) {
    double ours = all[1][figure] - all[0][figure];
    Row row = {what, format("%.2f%s", ours * scale, unit)};
    if (!all[2].empty()) {
        double theirs = all[2][figure] - all[0][figure];
        row.peer = format("async-profiler: %.2f%s", theirs * scale, unit);
        row.ratio = format("%.2fx", ours / theirs);
        row.target = format("at most %.1fx", target);
        row.met = ours <= target * theirs;
    }
    report(row);
}

} // namespace

TEST(record, overhead) {
    const char *modes[] = {"dwarf", "fp"};
    auto all = take_turns(
        {"Bystander"}, gauge_bystander,
        {perfmap_record({"--call-graph", modes[0]}), perfmap_record({"--call-graph", modes[1]}),
         in_process({"JFR.start", "name=bench", "settings=profile"}, {"JFR.stop", "name=bench"}),
         async_profiler("event=cpu,interval=10101us")});
    auto percent = [&](size_t i) { return 100 * (all[i][ALL_COSTS] - all[0][ALL_COSTS]); };
    std::string peers = format("JFR (profile): %.2f%%", percent(3));
    if (!all[4].empty()) {
        peers += format("; async-profiler: %.2f%%", percent(4));
    }
    for (size_t i = 0; i < std::size(modes); i++) {
        report({format("`record --call-graph %s` at 99 Hz, all steady costs", modes[i]),
                format("%.2f%% of a busy thread", percent(i + 1)), peers, "", "under 1%",
                percent(i + 1) < 1});
    }
}

// At 1 kHz, a share of a thousandth is a microsecond for each sample.
TEST(record, sample_cost) {
    auto all =
        take_turns({"Bystander", "100"}, gauge_bystander,
                   {perfmap_record({"-F", "1000"}), async_profiler("event=cpu,interval=1ms")});
    std::string what = "A sample 100 calls deep at 1 kHz: ";
    compare_added(what + "the pause and the tool's CPU time", all, ALL_COSTS, " µs", 1000, 0.5);
    compare_added(what + "the pause alone", all, PAUSE, " µs", 1000, 0.4);
}

TEST(record, wall) {
    auto all =
        take_turns({"Bystander"}, gauge_bystander,
                   {perfmap_record({"-e", "wall"}), async_profiler("event=wall,interval=10101us")});
    compare_added("`record -e wall` at 99 Hz, all steady costs", all, ALL_COSTS,
                  "% of a busy thread", 100, 1);
}

TEST(record, short_waits) {
    auto all =
        take_turns({"ThreadHabits", "poll", "20"}, gauge_polling, {perfmap_record({"--off-cpu"})});
    double cpu = all[1][CPU_PER_WAIT] / all[0][CPU_PER_WAIT];
    double rate = all[1][WAITS_A_SECOND] / all[0][WAITS_A_SECOND];
    report({"`record --off-cpu` on 20 threads that each wait 1 ms at a time",
            format("%.2fx the CPU time for each wait; %.2fx the waits", cpu, rate), "", "",
            "under 10% slower", rate > 0.9 && cpu < 1.1});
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
        std::string lines =
            run_ok({"perf", "script", "-G", "-F", "time,event", "-i", dir / "saved/perf.data"}).out;
        size_t line_start = lines.rfind('\n', lines.find(" cpu:")) + 1;
        delays.push_back(std::stod(lines.substr(line_start)) - start);
    }
    double delay = median(delays);
    report({"`record -p` on H2, from command to first sample", format("%.2f s", delay), "", "",
            "under 0.5 s", delay < 0.5});
}
