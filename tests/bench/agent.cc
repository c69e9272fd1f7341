// What the agent costs its JVM.
#include <algorithm>
#include <filesystem>

#include "bench/bench.h"

using namespace bench;

namespace {

std::string peer_library() {
    return workload_classes() + "/libpeer_agent.so";
}

std::string peer_agent(const std::string &options) {
    return "-agentpath:" + peer_library() + "=" + options;
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

double number_after(const std::string &text, const std::string &label) {
    return std::stod(text.substr(text.rfind(label) + label.size()));
}

struct JavacRun {
    double callback_ms; // the CPU time of the thread that delivers the events
    double megabytes;   // of the agent's files
};

JavacRun run_javac(const std::string &agent_flag) {
    TempDir dir;
    Process javac(javac_workload({agent_flag, peer_agent("meter")}, dir.path(),
                                 quick() ? "javax/xml/xpath" : ""));
    JavacRun result{number_after(javac.wait().err, "service thread nanoseconds: ") / 1e6, 0};
    for (const std::string &path : {map_path(javac.pid()), journal_path(javac.pid())}) {
        result.megabytes +=
            exists(path) ? static_cast<double>(std::filesystem::file_size(path)) / 1e6 : 0;
    }
    return result;
}

// Asks ManyMethods for its longest stall since it was last asked.
double stall_ms(Process &jvm, const std::string &label) {
    jvm.write(label + "\n");
    jvm.wait_for(label + " ");
    return number_after(jvm.out(), label + " ") / 1e6;
}

} // namespace

TEST(agent, callbacks) {
    std::vector<double> ours, empty, megabytes;
    for (int i = 0; i < (quick() ? 1 : 3); i++) {
        JavacRun with_agent = run_javac(agentpath());
        ours.push_back(with_agent.callback_ms);
        megabytes.push_back(with_agent.megabytes);
        empty.push_back(run_javac(peer_agent("empty")).callback_ms);
    }
    double ratio = median(ours) / median(empty);
    report({"Agent's CPU in JIT callbacks, javac", format("%.0f ms", median(ours)),
            format("empty callback: %.0f ms", median(empty)), format("%.2fx the time", ratio),
            "at most 2x", ratio <= 2});
    report({"Agent's map and journal, javac", format("%.2f MB", median(megabytes)), "", "",
            "under 10 MB", median(megabytes) < 10});
}

TEST(agent, start) {
    for (int version : jdk_versions(8)) {
        Jdk jdk = require_jdk(version);
        std::vector<double> ours, bare;
        for (int i = 0; i < scaled(21); i++) {
            ours.push_back(run_ok(jdk.java({agentpath(), "Spin", "0"})).wall * 1e3);
            bare.push_back(run_ok(jdk.java({"Spin", "0"})).wall * 1e3);
        }
        double added = median(ours) - median(bare);
        report({format("Start and exit with the agent, JDK %d", version),
                format("%.1f ms", median(ours)), format("without: %.1f ms", median(bare)),
                format("%+.1f ms", added), "under 10 ms", added < 10});
    }
}

TEST(agent, attach) {
    int count = scaled(50000);
    Process jvm(default_jdk().java(
        {"-Xcomp", "-XX:-Inline", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m",
         "-XX:-UseCodeCacheFlushing", "-XX:CompileCommand=quiet",
         "-XX:CompileCommand=compileonly,Many*::*", "ManyMethods", std::to_string(count)}));
    jvm.wait_for("ready");
    const Args dump{require_tool("jattach"), jvm.pid_text(), "jcmd", "Compiler.perfmap"};
    run_ok(dump); // starts the JVM's listener
    ASSERT_GE(split(read_file(map_path(jvm.pid()))).size(), count);

    stall_ms(jvm, "idle");
    double dump_time = run_ok(dump).wall * 1e3;
    double dump_stall = stall_ms(jvm, "dump");
    double attach_time = run_ok({perfmap(), "attach", jvm.pid_text()}).wall * 1e3;
    double attach_stall = stall_ms(jvm, "attach");
    run_ok({perfmap(), "detach", jvm.pid_text()});
    const Args replay{require_tool("jattach"), jvm.pid_text(), "load", peer_library(), "true"};
    double floor_time = run_ok(replay).wall * 1e3;
    report({format("`attach`, %d compiled methods", count), format("%.0f ms", attach_time),
            format("Compiler.perfmap: %.0f ms", dump_time),
            format("%.1fx the time", attach_time / dump_time), "at most 90 ms", attach_time <= 90});
    report(
        {"The JVM's part of that attach, with an empty callback", format("%.0f ms", floor_time)});
    report({"Longest application stall in that attach", format("%.1f ms", attach_stall),
            format("Compiler.perfmap: %.1f ms", dump_stall)});
}
