// What the agent's events cost, and whether they agree with async-profiler's. For that peer, set
// PERFMAP_ASYNC_PROFILER to the path of its libasyncProfiler.so, with bin/asprof beside its folder.
//
// A cost is the CPU time of the JVM and the tool for a unit of the workload's work. Profilers take
// many turns on one running JVM, because a machine's speed drifts. Each turn is compared with the
// pauses around it, and the figure is the median.
#include "bench/bench.h"
#include "support/cpu.h"

#include <array>
#include <cmath>
#include <csignal>

using namespace bench;

namespace {

// Empty without the peer.
Args asprof() {
    std::string library = async_profiler_library();
    if (library.empty()) {
        return {};
    }
    return {std::filesystem::path(library).parent_path().parent_path() / "bin/asprof"};
}

// Has the peer profile the JVM into `path` for as long as `action` takes.
void with_peer(const Process &jvm, const Args &options, const std::string &path,
               const std::function<void()> &action) {
    run_ok(asprof() + Args{"start", "-f", path} + options + Args{jvm.pid_text()});
    action();
    run_ok(asprof() + Args{"stop", "-f", path} + options + Args{jvm.pid_text()});
}

double seconds_now() {
    return static_cast<double>(g_get_monotonic_time()) / G_USEC_PER_SEC;
}

// Repeats `turn` for about that long; with --quick, it comes once.
void repeat_for(double seconds, const std::function<void()> &turn) {
    double end = seconds_now() + seconds;
    do {
        turn();
    } while (!quick() && seconds_now() < end);
}

// The same figure from several turns.
struct Series : std::vector<double> {
    double median() const {
        return (at_rank((size() - 1) / 2) + at_rank(size() / 2)) / 2;
    }

    // With the range that holds the true median 19 times in 20, by the sign test; of fewer than
    // nine turns, with their whole range.
    std::string describe(const char *unit) const {
        auto count = static_cast<double>(size());
        auto outside =
            static_cast<size_t>(std::max((count - 1) / 2 - 0.98 * std::sqrt(count), 0.0));
        return format("%+.1f%s (%+.1f to %+.1f; %zu turns)", median(), unit, at_rank(outside),
                      at_rank(size() - 1 - outside), size());
    }

  private:
    double at_rank(size_t rank) const {
        std::vector<double> sorted = *this;
        std::sort(sorted.begin(), sorted.end());
        return sorted.at(rank);
    }
};

// Nanoseconds for each unit of work.
struct Pace {
    double cpu, wall;
};

// A JVM that answers a byte with the count of its work.
class Worker {
  public:
    Worker(const Args &command, double warm_up) : jvm(command) {
        jvm.wait_for("ready");
        pause_for(warm_up);
    }

    // Lets it do this much work, however long that takes, and then stops it.
    void stop_after(double work) const {
        EXPECT_TRUE(wait_until([&] { return read(nullptr).work >= work; }));
        jvm.signal(SIGSTOP);
    }

    // The CPU time includes that of `tool`.
    Pace pace_over(double seconds, const Process *tool = nullptr) {
        Reading first = read(tool);
        pause_for(seconds);
        Reading last = {};
        EXPECT_TRUE(wait_until([&] { return (last = read(tool)).work > first.work; }));
        double scale = 1e9 / (last.work - first.work);
        return {(last.cpu - first.cpu) * scale, (last.time - first.time) * scale};
    }

    Process jvm;

  private:
    struct Reading {
        double time, cpu, work;
    };

    // The clocks are read first, because the answer is given at once but noticed late.
    Reading read(const Process *tool) const {
        size_t seen = jvm.out().size();
        double cpu = cpu_seconds(jvm.pid()) + (tool != nullptr ? cpu_seconds(tool->pid()) : 0);
        double time = seconds_now();
        jvm.write("?");
        if (!wait_until([&] { return contains(jvm.out().substr(seen), "\n"); })) {
            throw std::runtime_error("the workload does not answer");
        }
        return {time, cpu, std::stod(jvm.out().substr(seen))};
    }
};

// Starts a profiler, takes the pace over so many seconds, and stops it again.
using Profiler = std::function<Pace(Worker &worker, double seconds)>;

// The tool holds samples back and then loads symbols, so its steady cost shows only after `settle`.
Profiler perfmap_record(const Args &options, double settle) {
    return [=](Worker &worker, double seconds) {
        TempDir dir;
        Process tool(Args{perfmap(), "record", "-p", worker.jvm.pid_text(), "-o", dir / "out.txt"} +
                     options);
        tool.wait_for("sampling until");
        pause_for(settle);
        Pace pace = worker.pace_over(seconds, &tool);
        tool.signal(SIGINT);
        EXPECT_EQ(tool.wait().status, 0) << tool.err();
        return pace;
    };
}

Profiler peer_record(const Args &options) {
    return [=](Worker &worker, double seconds) {
        TempDir dir;
        Pace pace = {};
        with_peer(worker.jvm, options, dir / "out.jfr", [&] { pace = worker.pace_over(seconds); });
        return pace;
    };
}

// Percentages.
struct Overhead {
    Series cpu_added, throughput_lost;
};

// The first turn does not count, because a JVM compiles some code again for its first profiler.
Overhead overhead_of(const Profiler &profiler, Worker &worker, double seconds) {
    const double window = 0.5;
    if (!quick()) {
        profiler(worker, window);
    }
    Overhead overhead;
    Pace before = worker.pace_over(window);
    repeat_for(seconds, [&] {
        Pace profiled = profiler(worker, window);
        Pace after = worker.pace_over(window);
        overhead.cpu_added.push_back(100 * (2 * profiled.cpu / (before.cpu + after.cpu) - 1));
        overhead.throughput_lost.push_back(100 *
                                           (1 - (before.wall + after.wall) / 2 / profiled.wall));
        before = after;
    });
    return overhead;
}

// A profiler saves no time, so a cost far below zero is noise, and meets no target.
void report_cost(const std::string &what, const Series &percent, double target) {
    report({what, percent.describe("%"), "", "", format("under %g%%", target),
            std::abs(percent.median()) < target});
}

// The peer goes second, because it keeps the JVM's only sampler of allocations.
void compare_cost(const std::string &what, const std::string &scene, const Args &ours,
                  const Args &theirs) {
    Args flags = {"-XX:+UseSerialGC", "-Xmn64m", "-Djava.library.path=" + workload_classes()};
    Worker worker(default_jdk().java(flags + Args{agentpath(), "EventCosts", scene}), 1);
    Series cost = overhead_of(perfmap_record(ours, 1.5), worker, 7).cpu_added;
    Row row = {what, cost.describe("% CPU")};
    if (!asprof().empty()) {
        Series peer = overhead_of(peer_record(theirs), worker, 3).cpu_added;
        row.peer = "async-profiler: " + peer.describe("%");
        row.target = "no dearer";
        row.met = cost.median() <= peer.median();
    }
    report(row);
}

// The innermost Java method outside the JDK's locks; empty when there is none.
std::string method_of(const std::vector<std::string> &frames) {
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        std::string name = frame->substr(0, frame->find("_["));
        std::replace(name.begin(), name.end(), '/', '.');
        bool is_java = contains(*frame, "_[") && !contains(*frame, "_[k]");
        if (is_java && !contains(name, "concurrent.locks.") && !contains(name, "Unsafe.park") &&
            !contains(name, "$$Lambda")) {
            return name;
        }
    }
    return "";
}

// The percentages of that method, together with the class in the last frame if the event has one.
// The peer writes no verb before the class, and names the inner class of a lock.
std::map<std::string, double> shares_of(const Folded &all, bool has_class) {
    Folded profile = all.where([](const Stack &stack) { return !method_of(stack.frames).empty(); });
    std::map<std::string, double> shares;
    for (Stack stack : profile.stacks) {
        std::string type;
        if (has_class) {
            type = stack.frames.back();
            type = type.substr(type.find(' ') + 1); // all of it, if there is no space
            type = type.substr(0, std::min(type.find("_["), type.find("$Nonfair")));
            stack.frames.pop_back();
        }
        shares[method_of(stack.frames) + " " + type] +=
            100 * static_cast<double>(stack.weight) / static_cast<double>(profile.total());
    }
    return shares;
}

// The largest difference, in points, among the five largest shares of either.
double distance(const Folded &one, const Folded &other, bool has_class) {
    std::array<std::map<std::string, double>, 2> shares = {shares_of(one, has_class),
                                                           shares_of(other, has_class)};
    double largest = 0;
    for (const auto &side : {shares[0], shares[1]}) {
        std::vector<std::pair<double, std::string>> ranked;
        ranked.reserve(side.size());
        for (const auto &[key, share] : side) {
            ranked.emplace_back(-share, key);
        }
        std::sort(ranked.begin(), ranked.end());
        ranked.resize(std::min<size_t>(ranked.size(), 5));
        for (const auto &[rank, key] : ranked) {
            largest = std::max(largest, std::abs(shares[0][key] - shares[1][key]));
        }
    }
    return largest;
}

// Each profiler records twice, which shows how far it is from itself. `events` has the peer's
// options for each of ours.
void compare_top(const std::string &program, const Args &command,
                 const std::map<std::string, Args> &events) {
    if (asprof().empty()) {
        skip("PERFMAP_ASYNC_PROFILER is not set");
    }
    require_perf();
    const double seconds = 2;
    TempDir dir;
    Process jvm(command);
    jvm.wait_for("ready");
    pause_for(7);
    Args record = {perfmap(), "record", "-p", jvm.pid_text(), "-o", dir / "out.txt", "-c", "65536"};
    for (const auto &[event, options] : events) {
        record = record + Args{"-e", event};
    }
    for (const char *turn : {"first", "second"}) {
        run_ok(record + Args{"-d", format("%g", quick() ? 0.2 : seconds), "--save", dir / turn});
    }
    for (const auto &[event, options] : events) {
        std::vector<Folded> ours;
        std::vector<Folded> theirs;
        for (const char *turn : {"first", "second"}) {
            ours.emplace_back(
                run_ok({perfmap(), "resolve", "-i", dir / turn, "--event", event}).out);
            with_peer(jvm, options + Args{"-o", "collapsed", "-a", "--total"}, dir / "peer",
                      [&] { pause_for(seconds); });
            theirs.emplace_back(read_file(dir / "peer"));
        }
        bool has_class = event != "wall";
        double apart = distance(ours[1], theirs[0], has_class);
        double noise = std::max(distance(ours[0], ours[1], has_class),
                                distance(theirs[0], theirs[1], has_class));
        report({format("`%s` on %s: the five top entries' shares", event.c_str(), program.c_str()),
                format("at most %.1f points from async-profiler's", apart),
                format("%.1f between two runs of one profiler", noise), "", "within twice that",
                apart <= 2 * noise});
    }
}

Args virtual_service(const Jdk &jdk, const Args &flags, const std::string &rounds) {
    return jdk.java(flags + Args{"-XX:+UseSerialGC", "-Xms1g",
                                 "-Djdk.virtualThreadScheduler.parallelism=1", "VirtualService",
                                 std::to_string(scaled(100000)), rounds});
}

// The service keeps one CPU busy. Where the tool finds no other, its CPU time is lost too.
void measure_virtual_threads(int version) {
    require_perf();
    Worker worker(virtual_service(require_jdk(version), {agentpath()}, "20000"), 5);
    Overhead overhead = overhead_of(perfmap_record({"-e", "cpu,wall"}, 1.25), worker, 75);
    std::string what = format("`cpu,wall` on 100,000 virtual threads, JDK %d: ", version);
    report_cost(what + "throughput lost", overhead.throughput_lost, 3);
    report({what + "CPU time added, with the tool's", overhead.cpu_added.describe("%")});
}

// The CPU time of a request in each of two JVMs, of which only one runs at a time.
std::array<Series, 2> alternate(const std::array<Worker *, 2> &workers, double seconds) {
    std::array<Series, 2> costs;
    repeat_for(seconds, [&] {
        for (size_t i = 0; i < workers.size(); i++) {
            workers[i]->jvm.signal(SIGCONT);
            costs[i].push_back(workers[i]->pace_over(0.08).cpu);
            workers[i]->jvm.signal(SIGSTOP);
        }
    });
    return costs;
}

// HotSpot reports every mount to JVMTI once any agent is loaded. Empty requests show that best.
// JVMs differ by the luck of their compilations, so each turn has a new pair.
void measure_idle_agent(int version) {
    Jdk jdk = require_jdk(version);
    const int warm_requests = scaled(3000000);
    Series plain_cost;
    Series added;
    repeat_for(75, [&] {
        Worker plain(virtual_service(jdk, {}, "0"), 0);
        plain.stop_after(warm_requests);
        Worker loaded(virtual_service(jdk, {agentpath()}, "0"), 0);
        loaded.stop_after(warm_requests);
        auto [without, with] = alternate({&plain, &loaded}, 3);
        Series ratios;
        for (size_t i = 0; i < with.size(); i++) {
            ratios.push_back(with[i] / without[i]);
        }
        plain_cost.push_back(without.median());
        added.push_back(100 * (ratios.median() - 1));
    });
    report_cost(format("The idle agent, on a virtual thread's park and wake-up of %.0f ns, JDK %d",
                       plain_cost.median(), version),
                added, 3);
}

} // namespace

TEST(events, costs) {
    compare_cost("`alloc`, a thread that only allocates", "alloc", {"-e", "alloc", "-c", "524288"},
                 {"--alloc", "512k"});
    if (quick()) {
        return;
    }
    compare_cost("`live`, a thread that only allocates", "alloc", {"-e", "live"},
                 {"--alloc", "512k", "--live"});
    compare_cost("`lock`, a storm on a monitor", "monitor", {"-e", "lock"}, {"--lock", "100us"});
    compare_cost("`lock`, a storm on a ReentrantLock", "park", {"-e", "lock"}, {"--lock", "100us"});
    compare_cost("`native-memory`, a thread that only calls malloc and free", "malloc",
                 {"-e", "native-memory"}, {"--nativemem", "64k"});
}

TEST(events, together) {
    require_perf();
    Worker worker(h2_workload({"-Dprogress=true", agentpath()}, 600000), 15);
    Overhead overhead = overhead_of(perfmap_record({"-e", "cpu,wall,alloc,lock"}, 2), worker, 66);
    std::string what = "`cpu,wall,alloc,lock` on H2: ";
    report_cost(what + "CPU time added, with the tool's", overhead.cpu_added, 2);
    report({what + "throughput lost", overhead.throughput_lost.describe("%")});
}

TEST(events, virtual_threads_21) {
    measure_virtual_threads(21);
}

TEST(events, virtual_threads_25) {
    measure_virtual_threads(25);
}

TEST(events, virtual_threads_idle_agent_21) {
    measure_idle_agent(21);
}

TEST(events, virtual_threads_idle_agent_25) {
    measure_idle_agent(25);
}

TEST(events, top_h2) {
    if (quick()) {
        skip("Tomcat's case shows that the comparison works");
    }
    compare_top("H2", h2_workload({}, 600000), {{"alloc", {"--alloc", "64k"}}});
}

TEST(events, top_tomcat) {
    compare_top(
        "Tomcat", tomcat_workload({}, 600000),
        {{"alloc", {"--alloc", "64k"}}, {"lock", {"--lock", "100us"}}, {"wall", {"-e", "wall"}}});
}
