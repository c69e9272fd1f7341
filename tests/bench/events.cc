// What the agent's events cost, and whether they agree with async-profiler's. For that peer, set
// PERFMAP_ASYNC_PROFILER to the path of its libasyncProfiler.so, with bin/asprof beside its folder.
//
// A cost is the CPU time of the JVM and the tool for a unit of the workload's work. Profilers take
// turns on one running JVM, and each turn is compared with the pauses around it.
#include "bench/bench.h"
#include "support/cpu.h"

#include <array>
#include <cmath>
#include <csignal>

using namespace bench;

namespace {

void pause_for(double seconds) {
    g_usleep(static_cast<gulong>(seconds * (quick() ? 0.1 : 1) * G_USEC_PER_SEC));
}

// Empty without the peer.
Args asprof() {
    const char *library = g_getenv("PERFMAP_ASYNC_PROFILER");
    if (library == nullptr) {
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

// A JVM that answers a byte with the count of its work.
class Worker {
  public:
    // Each measurement takes `window` seconds.
    Worker(const Args &command, double warm_up, double window) : jvm_(command), window_(window) {
        jvm_.wait_for("ready");
        pause_for(warm_up);
        plain_ = cost();
    }

    // Nanoseconds of CPU time for each unit, without a profiler.
    double plain_cost() const {
        return plain_;
    }

    // These give the percentage that a profiler adds.
    double overhead_of_perfmap(const Args &options) {
        Process tool(Args{perfmap(), "record", "-p", jvm_.pid_text(), "-o", dir_ / "out.html"} +
                     options);
        tool.wait_for("sampling until");
        pause_for(1 + window_); // it holds samples back, and then loads symbols
        double profiled = cost(&tool);
        tool.signal(SIGINT);
        EXPECT_EQ(tool.wait().status, 0) << tool.err();
        return added_by(profiled);
    }

    double overhead_of_peer(const Args &options) {
        double profiled = 0;
        with_peer(jvm_, options, dir_ / "out.jfr", [&] { profiled = cost(); });
        return added_by(profiled);
    }

  private:
    double cost(const Process *tool = nullptr) {
        double work = count();
        double cpu = cpu_of(tool);
        pause_for(window_);
        double done = 0;
        EXPECT_TRUE(wait_until([&] { return (done = count() - work) > 0; }));
        return (cpu_of(tool) - cpu) * 1e9 / done;
    }

    double added_by(double profiled) {
        double before = plain_;
        plain_ = cost();
        return 100 * (2 * profiled / (before + plain_) - 1);
    }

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
    double window_;
    double plain_ = 0;
};

// The peer goes second, because it keeps the JVM's only sampler of allocations.
void compare_cost(const std::string &what, const std::string &scene, const Args &ours,
                  const Args &theirs) {
    Args flags = {"-XX:+UseSerialGC", "-Xmn64m", "-Djava.library.path=" + workload_classes()};
    Worker worker(default_jdk().java(flags + Args{agentpath(), "EventCosts", scene}), 1, 0.6);
    double cost = worker.overhead_of_perfmap(ours);
    Row row = {what, format("%+.1f%% CPU", cost)};
    if (!asprof().empty()) {
        double peer = worker.overhead_of_peer(theirs);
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

Args virtual_service(const Args &flags, const std::string &rounds) {
    return default_jdk().java(
        flags + Args{"-XX:+UseSerialGC", "-Xms1g", "-Djdk.virtualThreadScheduler.parallelism=1",
                     "VirtualService", std::to_string(scaled(100000)), rounds});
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

// A profiler saves no time, so a cost far below zero is noise, and meets no target.
TEST(events, together) {
    require_perf();
    Worker worker(h2_workload({"-Dprogress=true", agentpath()}, 600000), 10, 3.5);
    double cost = worker.overhead_of_perfmap({"-e", "cpu,wall,alloc,lock"});
    report({"`cpu,wall,alloc,lock` on H2", format("%+.1f%% CPU", cost), "", "", "under 2%",
            std::abs(cost) < 2});
}

TEST(events, virtual_threads) {
    require_perf();
    Worker worker(virtual_service({agentpath()}, "20000"), 2, 2);
    double cost = worker.overhead_of_perfmap({"-e", "cpu,wall"});
    report({"`cpu,wall` on 100,000 virtual threads", format("%+.1f%% CPU", cost), "", "",
            "under 3%", std::abs(cost) < 3});
}

// HotSpot reports every mount to JVMTI once any agent is loaded. Empty requests show that best.
TEST(events, virtual_threads_idle_agent) {
    double plain = Worker(virtual_service({}, "0"), 1.5, 1).plain_cost();
    double loaded = Worker(virtual_service({agentpath()}, "0"), 1.5, 1).plain_cost();
    report({"A virtual thread's park and wake-up, with the agent loaded", format("%.0f ns", loaded),
            format("no agent: %.0f ns", plain), format("%+.0f ns", loaded - plain),
            "nothing measurable", std::abs(loaded - plain) < 0.03 * plain});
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
