// What recording many JVMs costs the tool, and whether that grows. Set PERFMAP_HOST_SECONDS for a
// longer run than 40 s: 1800 gives 500 passing JVMs.
#include "bench/bench.h"
#include "support/cgroup.h"
#include "support/cpu.h"

#include <cmath>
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
    double time, cpu, megabytes, descriptors;
};

double status_megabytes(pid_t pid, const std::string &field) {
    std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
    return std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6;
}

Usage usage_of(pid_t pid) {
    std::filesystem::directory_iterator descriptors("/proc/" + std::to_string(pid) + "/fd");
    return {static_cast<double>(g_get_monotonic_time()) / 1e6, cpu_seconds(pid),
            status_megabytes(pid, "VmRSS:"), static_cast<double>(std::distance(descriptors, {}))};
}

// The medians of six successive parts of the run, or of as many as it has readings.
std::vector<double> course_of(const std::vector<Usage> &usage, double Usage::*figure) {
    size_t parts = std::min<size_t>(usage.size(), 6);
    std::vector<std::vector<double>> readings(parts);
    for (size_t i = 0; i < usage.size(); i++) {
        readings[i * parts / usage.size()].push_back(usage[i].*figure);
    }
    std::vector<double> medians;
    for (std::vector<double> &part : readings) {
        std::sort(part.begin(), part.end());
        medians.push_back(part[part.size() / 2]);
    }
    return medians;
}

// The first part is for warming up.
void report_course(const std::string &what, const std::vector<double> &course) {
    Args figures;
    for (double figure : course) {
        figures.push_back(format("%.0f", figure));
    }
    report({what + " over time", join(figures, ", "), "", "", "flat",
            course.back() < 1.1 * course.at(1)});
}

void report_growth(const std::string &what, const std::vector<Usage> &usage) {
    report_course(what + ": MB of memory", course_of(usage, &Usage::megabytes));
    report_course(what + ": descriptors", course_of(usage, &Usage::descriptors));
}

// In percent of all CPUs.
double cpu_share(const Usage &from, const Usage &to) {
    return 100 * (to.cpu - from.cpu) / (to.time - from.time) /
           static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
}

// Thirty JVMs keep every CPU busy. The others start on a fixed beat, however slowly they do so, and
// each is told to end when the next but one starts.
TEST(Host, ThirtyJvmsAndMoreThatComeAndGo) {
    require_perf();
    const char *chosen = g_getenv("PERFMAP_HOST_SECONDS");
    double seconds = chosen != nullptr ? std::stod(chosen) : scaled(40);
    Cgroup cgroup;
    TempDir dir;
    Args spin = cgroup.enter() + default_jdk().java(SMALL_JVM + Args{"Spin", "86400000"});
    std::list<Process> jvms;
    for (int i = 0; i < (quick() ? 2 : 30); i++) {
        jvms.emplace_back(spin);
    }
    for (Process &jvm : jvms) {
        jvm.wait_for("ready");
    }
    Process tool({perfmap(), "record", "--cgroup", cgroup.path(), "--every", quick() ? "1" : "10",
                  "--format", "otlp", "-o", dir.path()});
    tool.wait_for("sampler: "); // the first profile, with the loading of all symbols

    std::vector<Usage> usage = {usage_of(tool.pid())};
    std::list<Process> passing;
    long passers = std::max(std::lround(seconds / SECONDS_BETWEEN_JVMS), 1L);
    long attached = 0;
    auto end_oldest = [&] {
        Process &jvm = passing.front();
        attached += contains(read_file("/proc/" + jvm.pid_text() + "/maps"), "libperfmap") ? 1 : 0;
        jvm.signal(SIGTERM);
        jvm.wait();
        passing.pop_front();
    };
    for (long beat = 1; beat <= passers; beat++) {
        passing.emplace_back(spin);
        if (passing.size() > 2) {
            end_oldest();
        }
        double left = usage.front().time + static_cast<double>(beat) * SECONDS_BETWEEN_JVMS -
                      usage_of(tool.pid()).time;
        g_usleep(static_cast<gulong>(std::max(left, 0.0) * G_USEC_PER_SEC));
        usage.push_back(usage_of(tool.pid()));
    }
    while (!passing.empty()) {
        end_oldest();
    }
    double peak = status_megabytes(tool.pid(), "VmHWM:");
    tool.signal(SIGINT);
    ASSERT_EQ(tool.wait().status, 0) << tool.err();

    std::string what = format("%zu JVMs and %ld passing in %.0f s", jvms.size(), passers,
                              usage.back().time - usage.front().time);
    report({what + ": passing JVMs attached", std::to_string(attached), "", "", "all",
            attached == passers});
    double share = cpu_share(usage.front(), usage.back());
    const Usage &middle = usage[usage.size() / 2];
    std::string halves = usage.size() > 2
                             ? format(" (%.2f, then %.2f)", cpu_share(usage.front(), middle),
                                      cpu_share(middle, usage.back()))
                             : "";
    report({what + ": share of the host's CPU", format("%.2f%%", share) + halves, "", "",
            "under 0.5%", share < 0.5});
    report({what + ": peak memory", format("%.0f MB", peak), "", "", "under 125 MB", peak < 125});
    report_growth(what, usage);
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
    report_growth(format("%zu short JVMs", usage.size()), usage);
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
