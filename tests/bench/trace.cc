// What probes and traced calls cost.
#include "bench/bench.h"
#include "support/cpu.h"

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

// The quickest turn of LongFrames' endless loop, over the next half second or so.
double turn_cost(Process &jvm, const std::string &label) {
    jvm.write("reset\n");
    double before = cpu_seconds(jvm.pid());
    EXPECT_TRUE(wait_until([&] { return cpu_seconds(jvm.pid()) > before + 0.1; }));
    jvm.write(label + "\n");
    jvm.wait_for(label);
    std::string out = jvm.out();
    return std::stod(out.substr(out.rfind("turn ") + strlen("turn "))) / 1e3;
}

} // namespace

TEST(trace, calls) {
    double plain = call_cost(calls({}));
    Args tool = {perfmap(), "trace"};
    report_call("A call, probes off", call_cost(calls({agentpath()})), plain, 0.2);
    report_call("A call, while another method of its class is traced",
                call_cost(tool + Args{"TraceCalls.flaky", "--"} + calls({})), plain, 0.2);
    report_call("A traced call", call_cost(tool + Args{"TraceCalls.tiny", "--"} + calls({})), plain,
                35);
    report_call("A call with `trace=`, no tracer listening",
                call_cost(calls({agentpath("trace=TraceCalls.tiny")})), plain, 35);
}

TEST(trace, lasting_cost) {
    for (int version : quick() ? std::vector<int>{default_jdk().version} : jdk_versions(8)) {
        Process jvm(require_jdk(version).java({"LongFrames", "Endless"}));
        jvm.wait_for("ready");
        double before = turn_cost(jvm, "before");
        run({perfmap(), "trace", "LongFrames$Endless.rare", "-d", "0.1", "-p", jvm.pid_text()});
        double after = turn_cost(jvm, "after");
        report({format("A running loop after `trace` of its class, JDK %d", version),
                format("%.0f us", after), format("before: %.0f us", before),
                format("%.2fx the time", after / before), "at most 1.2x", after <= 1.2 * before});
    }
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
