// What recording many JVMs costs the tool, and whether that grows. Set PERFMAP_HOST_SECONDS for a
// longer run than 40 s: 1800 gives 500 passing JVMs.
#include "bench/bench.h"
#include "support/cgroup.h"
#include "support/cpu.h"

#include <csignal>
#include <filesystem>
#include <glib.h>
#include <list>
#include <unistd.h>

using namespace bench;

namespace {

const double SECONDS_BETWEEN_JVMS = 1800.0 / 500;
const Args SMALL_JVM = {"-XX:+UseSerialGC", "-Xmx32m"};

struct Usage {
    double time, cpu, megabytes;
    long descriptors;
};

double status_megabytes(pid_t pid, const std::string &field) {
    std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
    return std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6;
}

Usage usage_of(pid_t pid) {
    std::filesystem::directory_iterator descriptors("/proc/" + std::to_string(pid) + "/fd");
    return {static_cast<double>(g_get_monotonic_time()) / 1e6, cpu_seconds(pid),
            status_megabytes(pid, "VmRSS:"), std::distance(descriptors, {})};
}

void report_growth(const std::string &what, const Usage &early, const Usage &late) {
    report({what + ": memory, early and late",
            format("%.0f, %.0f MB", early.megabytes, late.megabytes), "", "", "flat",
            late.megabytes < early.megabytes * 1.2});
    report({what + ": descriptors, early and late",
            format("%ld, %ld", early.descriptors, late.descriptors), "", "", "flat",
            late.descriptors < early.descriptors + 50});
}

// Thirty JVMs keep every CPU busy, and each of the others lives for three seconds.
TEST(Host, ThirtyJvmsAndMoreThatComeAndGo) {
    require_perf();
    const char *chosen = g_getenv("PERFMAP_HOST_SECONDS");
    double seconds = chosen != nullptr ? std::stod(chosen) : scaled(40);
    Jdk jdk = default_jdk();
    Cgroup cgroup;
    TempDir dir;
    std::list<Process> jvms;
    for (int i = 0; i < (quick() ? 2 : 30); i++) {
        jvms.emplace_back(cgroup.enter() + jdk.java(SMALL_JVM + Args{"Spin", "86400000"}));
    }
    for (Process &jvm : jvms) {
        jvm.wait_for("ready");
    }
    Process tool({perfmap(), "record", "--cgroup", cgroup.path(), "--every", quick() ? "1" : "10",
                  "--format", "otlp", "-o", dir.path()});
    tool.wait_for("sampler: "); // the first profile, with the loading of all symbols
    std::vector<Usage> usage = {usage_of(tool.pid())};
    while (usage.back().time < usage.front().time + seconds) {
        run_ok(cgroup.enter() + jdk.java(SMALL_JVM + Args{"Spin", "3000"}));
        double left = usage.back().time + SECONDS_BETWEEN_JVMS - usage_of(tool.pid()).time;
        g_usleep(static_cast<gulong>(std::max(left, 0.0) * G_USEC_PER_SEC));
        usage.push_back(usage_of(tool.pid()));
    }
    double peak = status_megabytes(tool.pid(), "VmHWM:");
    tool.signal(SIGINT);
    ASSERT_EQ(tool.wait().status, 0);

    double share = 100 * (usage.back().cpu - usage.front().cpu) /
                   (usage.back().time - usage.front().time) /
                   static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
    std::string what = format("%zu JVMs and %zu passing", jvms.size(), usage.size() - 1);
    report({what + ": share of the host's CPU", format("%.2f%%", share), "", "", "under 0.5%",
            share < 0.5});
    report({what + ": peak memory", format("%.0f MB", peak), "", "", "under 125 MB", peak < 125});
    report_growth(what, usage[usage.size() / 3], usage.back());
}

TEST(Host, TwoHundredShortJvmsUnderOneCommand) {
    require_perf();
    TempDir dir;
    Process tool(Args{perfmap(), "record", "-o", dir / "out.html", "--", "sh", "-c",
                      "while read n; do \"$@\" >/dev/null 2>&1; echo \"ran $n.\"; done", "sh"} +
                 default_jdk().java(SMALL_JVM + Args{"Spin", "50"}));
    std::vector<Usage> usage;
    for (int i = 0; i < scaled(200); i++) {
        tool.write(std::to_string(i) + "\n");
        tool.wait_for("ran " + std::to_string(i) + ".");
        usage.push_back(usage_of(tool.pid()));
    }
    ASSERT_EQ(tool.wait().status, 0);
    report_growth(format("%zu short JVMs", usage.size()), usage[usage.size() / 4], usage.back());
}

TEST(Host, SizeOfASavedRecording) {
    require_perf();
    TempDir dir;
    run_ok(Args{perfmap(), "record", "-F", "999", "--save", dir / "saved", "-o", dir / "out.folded",
                "--"} +
           javac_workload({}, dir / "classes", quick() ? "javax/xml/xpath" : ""));
    EXPECT_TRUE(run_ok({perfmap(), "resolve", "-i", dir / "saved"}).out ==
                read_file(dir / "out.folded"));
    double megabytes = 0;
    for (const auto &entry : std::filesystem::directory_iterator(dir / "saved")) {
        megabytes += entry.is_regular_file() ? static_cast<double>(entry.file_size()) / 1e6 : 0;
    }
    report({"--save of javac at 999 Hz, besides the binaries", format("%.1f MB", megabytes), "", "",
            "under 14.6 MB", megabytes < 14.6});
}

} // namespace
