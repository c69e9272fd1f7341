// What -XX:+PreserveFramePointer, which the agent turns on, costs a program. No agent is loaded.
#include "bench/bench.h"

using namespace bench;

namespace {

// The median CPU times with and without frame pointers. The runs alternate, so that a drift in the
// machine's speed hits both alike.
void compare_cpu(const std::string &job, const std::function<Args(const Args &)> &command) {
    std::vector<double> with;
    std::vector<double> without;
    for (int round = 0; round < (quick() ? 1 : 3); round++) {
        with.push_back(run_ok(command({"-XX:+PreserveFramePointer"})).cpu);
        without.push_back(run_ok(command({})).cpu);
    }
    auto describe = [](std::vector<double> &times) {
        std::sort(times.begin(), times.end());
        return format("%.2f s CPU (%.2f to %.2f)", times[times.size() / 2], times.front(),
                      times.back());
    };
    Row row{"Frame pointers, " + job, describe(with), "without: " + describe(without)};
    row.ratio = format("%.3fx the time", with[with.size() / 2] / without[without.size() / 2]);
    report(row);
}

} // namespace

TEST(frame_pointers, javac) {
    TempDir output;
    compare_cpu("javac", [&](const Args &flags) {
        return javac_workload(flags, output.path(), quick() ? "org/w3c/dom/events" : "");
    });
}

TEST(frame_pointers, calls) {
    compare_cpu("nothing but small calls", [](const Args &flags) {
        return default_jdk().java(flags + Args{"Fibonacci", quick() ? "30" : "44"});
    });
}
