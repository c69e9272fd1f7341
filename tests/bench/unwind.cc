// `perfmap resolve` on stack copies, beside perf script, which gives up at the first JIT frame.
#include "bench/bench.h"

using namespace bench;

namespace {

Args stack_copies(int frequency) {
    return {"--call-graph", "dwarf,32768", "-m", "8192", "-F", std::to_string(frequency)};
}

void compare_with_perf(const std::string &job, const Input &recording, const Target &target) {
    compare(format("`resolve`, stack copies of %s, %ju samples", job.c_str(),
                   perf_sample_count(recording.path)),
            measure(recording.resolve()), "perf script --no-inline",
            measure({"perf", "script", "--no-inline", "-i", recording.path}), target);
}

} // namespace

TEST(unwind, javac) {
    TempDir output;
    Args command =
        javac_workload({agentpath()}, output.path(), quick() ? "org/w3c/dom/events" : "");
    compare_with_perf("javac", input("javac-copies", stack_copies(2000), command), {.speedup = 10});
}

TEST(unwind, h2) {
    Args command = h2_workload({agentpath(), "-XX:-PreserveFramePointer"}, scaled(4000));
    compare_with_perf("H2", input("h2-copies", stack_copies(2000), command), {.speedup = 10});
}
