// What probes and traced calls cost.
#include "bench/bench.h"

using namespace bench;

namespace {

// The CPU time of one call of a trivial method, as the workload measures it.
double call_cost(const Args &command) {
    std::string out = run_ok(command).out;
    std::string label = "nanoseconds ";
    return std::stod(out.substr(out.find(label) + label.size()));
}

Args calls(const Args &flags) {
    return default_jdk().java(flags + Args{"TraceCalls", "cost"});
}

void report_call(const std::string &what, double cost, double plain, double most) {
    report({what, format("%.1f ns", cost), format("no agent: %.1f ns", plain),
            format("%+.1f ns", cost - plain), format("under %g ns more", most),
            cost - plain < most});
}

} // namespace

TEST(trace, calls) {
    double plain = call_cost(calls({}));
    Args tool = {perfmap(), "trace"};
    report_call("A call, probes off", call_cost(calls({agentpath()})), plain, 0.2);
    report_call("A call, while another method of its class is traced",
                call_cost(tool + Args{"TraceCalls.flaky", "--"} + calls({})), plain, 0.2);
    report_call("A traced call", call_cost(tool + Args{"TraceCalls.tiny", "--"} + calls({})), plain,
                100);
    report_call("A call with `trace=`, no tracer listening",
                call_cost(calls({agentpath("trace=TraceCalls.tiny")})), plain, 100);
}

TEST(trace, callers) {
    TempDir dir;
    Args java = default_jdk().java({"TraceCalls", quick() ? "thousand" : "hot"});
    Args tool = {perfmap(), "trace", quick() ? "TraceCalls.flaky" : "TraceCalls.tiny"};
    double extra = measure(tool + Args{"-o", dir / "out", "--"} + java).cpu -
                   measure(tool + Args{"--"} + java).cpu;
    report({"A traced call's stack, for `-o` (9 frames)",
            format("%.1f us", extra * 1e6 / (quick() ? 1e3 : 1e6))});
}
