// What the agent's events cost, and whether they agree with async-profiler's. For that peer, set
// PERFMAP_ASYNC_PROFILER to the path of its libasyncProfiler.so, with bin/asprof beside its folder.
//
// A cost is the CPU time of the JVM and the tool for a unit of the workload's work. Profilers take
// turns on one running JVM, and each turn is compared with the pauses around it.
#include "bench/bench.h"
#include "support/cpu.h"

#include <csignal>
#include <memory>

using namespace bench;

namespace {

void pause_for(double seconds) {
    g_usleep(static_cast<gulong>(seconds * (quick() ? 0.1 : 1) * G_USEC_PER_SEC));
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// Empty without the peer.
Args asprof() {
    const char *library = g_getenv("PERFMAP_ASYNC_PROFILER");
    if (library == nullptr) {
        return {};
    }
    return {std::filesystem::path(library).parent_path().parent_path() / "bin/asprof"};
}

// A JVM that answers a byte with the count of its work.
class Worker {
  public:
    explicit Worker(const Args &command) : jvm_(command) {
        jvm_.wait_for("ready");
        pause_for(3);
    }

    // Nanoseconds of CPU time for each unit.
    double cost(const Process *tool = nullptr) {
        double work = count();
        double cpu = cpu_of(tool);
        pause_for(1);
        work = count() - work;
        return (cpu_of(tool) - cpu) * 1e9 / work;
    }

    double cost_with_perfmap(const Args &options) {
        Process tool(Args{perfmap(), "record", "-p", jvm_.pid_text(), "-o", dir_ / "out.html"} +
                     options);
        tool.wait_for("sampling until");
        pause_for(3); // it holds samples back, and then loads symbols
        double result = cost(&tool);
        tool.signal(SIGINT);
        EXPECT_EQ(tool.wait().status, 0) << tool.err();
        return result;
    }

    double cost_with_peer(const Args &options) {
        run_ok(asprof() + Args{"start", "-f", dir_ / "out.jfr"} + options + Args{jvm_.pid_text()});
        pause_for(0.5);
        double result = cost();
        run_ok(asprof() + Args{"stop", jvm_.pid_text()});
        return result;
    }

  private:
    double count() {
        size_t seen = jvm_.out().size();
        jvm_.write("?");
        if (!wait_until([&] { return contains(jvm_.out().substr(seen), "\n"); })) {
            throw std::runtime_error("the workload does not answer");
        }
        return std::stod(jvm_.out().substr(seen));
    }

    double cpu_of(const Process *tool) const {
        return cpu_seconds(jvm_.pid()) + (tool != nullptr ? cpu_seconds(tool->pid()) : 0);
    }

    TempDir dir_;
    Process jvm_;
};

// The median percentage that a profiler adds.
double overhead(Worker &worker, int rounds, const std::function<double()> &cost) {
    std::vector<double> added;
    double before = worker.cost();
    for (int round = 0; round < (quick() ? 1 : rounds); round++) {
        double with = cost();
        double after = worker.cost();
        added.push_back(100 * (2 * with / (before + after) - 1));
        before = after;
    }
    return median(added);
}

double our_overhead(Worker &worker, int rounds, const Args &options) {
    return overhead(worker, rounds, [&] { return worker.cost_with_perfmap(options); });
}

// The peer goes second, because it keeps the JVM's only sampler of allocations.
void compare_cost(const std::string &what, const std::string &scene, const Args &ours,
                  const Args &theirs) {
    Worker worker(
        default_jdk().java({"-XX:+UseSerialGC", "-Xmn64m", agentpath(),
                            "-Djava.library.path=" + workload_classes(), "EventCosts", scene}));
    double cost = our_overhead(worker, 3, ours);
    Row row = {what, format("%+.1f%% CPU", cost)};
    if (!asprof().empty()) {
        double peer = overhead(worker, 3, [&] { return worker.cost_with_peer(theirs); });
        row.peer = format("async-profiler: %+.1f%%", peer);
        row.target = "no dearer";
        row.met = cost <= peer;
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

// Each records twice, which shows how far a profiler is from itself.
void compare_top(const std::string &what, const Args &command, const Args &ours,
                 const Args &theirs) {
    if (asprof().empty()) {
        skip("PERFMAP_ASYNC_PROFILER is not set");
    }
    TempDir dir;
    Process jvm(command);
    jvm.wait_for("ready");
    pause_for(15);
    Args output = {"-d", quick() ? "1" : "5"};
    std::vector<Folded> profiles;
    for (int turn = 0; turn < 4; turn++) {
        std::string path = dir / (std::to_string(turn) + ".folded");
        run_ok(turn < 2
                   ? Args{perfmap(), "record", "-p", jvm.pid_text(), "-o", path} + output + ours
                   : asprof() + output + theirs +
                         Args{"-o", "collapsed", "-a", "--total", "-f", path, jvm.pid_text()});
        profiles.emplace_back(read_file(path));
    }
    bool has_class = ours[1] != "wall";
    double apart = distance(profiles[1], profiles[2], has_class);
    double noise = std::max(distance(profiles[0], profiles[1], has_class),
                            distance(profiles[2], profiles[3], has_class));
    report({what + ": the five top entries' shares",
            format("at most %.1f points from async-profiler's", apart),
            format("%.1f between two runs of one profiler", noise), "", "within twice that",
            apart <= 2 * noise});
}

Args virtual_service(const Args &flags, const std::string &rounds) {
    return default_jdk().java(flags + Args{"-XX:+UseSerialGC", "-Xms1g",
                                           "-Djdk.virtualThreadScheduler.parallelism=1",
                                           "VirtualService", rounds});
}

} // namespace

TEST(events, alloc) {
    compare_cost("`alloc`, a thread that only allocates", "alloc", {"-e", "alloc", "-c", "524288"},
                 {"--alloc", "512k"});
}

TEST(events, live) {
    compare_cost("`live`, a thread that only allocates", "alloc", {"-e", "live"},
                 {"--alloc", "512k", "--live"});
}

TEST(events, monitor) {
    compare_cost("`lock`, a storm on a monitor", "monitor", {"-e", "lock"}, {"--lock", "100us"});
}

TEST(events, park) {
    compare_cost("`lock`, a storm on a ReentrantLock", "park", {"-e", "lock"}, {"--lock", "100us"});
}

TEST(events, native_memory) {
    compare_cost("`native-memory`, a thread that only calls malloc and free", "malloc",
                 {"-e", "native-memory"}, {"--nativemem", "64k"});
}

TEST(events, together) {
    require_perf();
    Worker worker(h2_workload({"-Dprogress=true", agentpath()}, 600000));
    pause_for(12);
    double cost = our_overhead(worker, 5, {"-e", "cpu,wall,alloc,lock"});
    report(
        {"`cpu,wall,alloc,lock` on H2", format("%+.1f%% CPU", cost), "", "", "under 2%", cost < 2});
}

TEST(events, virtual_threads) {
    require_perf();
    Worker worker(virtual_service({agentpath()}, "20000"));
    double cost = our_overhead(worker, 5, {"-e", "cpu,wall"});
    report({"`cpu,wall` on 100,000 virtual threads", format("%+.1f%% CPU", cost), "", "",
            "under 3%", cost < 3});
}

// HotSpot reports every mount to JVMTI once any agent is loaded. Empty requests show that best.
TEST(events, virtual_threads_idle_agent) {
    auto cost = [](const Args &flags) {
        Worker worker(virtual_service(flags, "0"));
        return median({worker.cost(), worker.cost(), worker.cost()});
    };
    double plain = cost({});
    double loaded = cost({agentpath()});
    report({"A virtual thread's park and wake-up, with the agent loaded", format("%.0f ns", loaded),
            format("no agent: %.0f ns", plain), format("%+.0f ns", loaded - plain),
            "nothing measurable", loaded < 1.03 * plain});
}

TEST(events, top_h2_alloc) {
    compare_top("`alloc` on H2", h2_workload({}, 600000), {"-e", "alloc", "-c", "524288"},
                {"--alloc", "512k"});
}

TEST(events, top_tomcat_alloc) {
    compare_top("`alloc` on Tomcat", tomcat_workload({}, 600000), {"-e", "alloc", "-c", "65536"},
                {"--alloc", "64k"});
}

TEST(events, top_tomcat_lock) {
    compare_top("`lock` on Tomcat", tomcat_workload({}, 600000), {"-e", "lock"},
                {"--lock", "100us"});
}

TEST(events, top_tomcat_wall) {
    require_perf();
    compare_top("`wall` on Tomcat", tomcat_workload({}, 600000), {"-e", "wall"}, {"-e", "wall"});
}
