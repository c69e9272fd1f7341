// Runs the cases and prints their rows as a Markdown table.
#include "bench/bench.h"

#include <algorithm>
#include <cstdarg>
#include <glib.h>
#include <iostream>

namespace bench {
namespace {

bool quick_run = false;

template <typename T> T median(const std::vector<Result> &runs, T Result::*field) {
    std::vector<T> values;
    values.reserve(runs.size());
    for (const Result &result : runs) {
        values.push_back(result.*field);
    }
    std::sort(values.begin(), values.end());
    return values[(values.size() - 1) / 2];
}

std::string describe(const Cost &cost) {
    return format("%.3g s, %ld MiB", cost.wall, cost.peak_kib / 1024);
}

// Keeps stdout for the table: progress, skips and failures go to stderr.
class Progress : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo &test) override {
        std::cerr << "[" << test.test_suite_name() << "." << test.name() << "]\n";
    }
    void OnTestPartResult(const testing::TestPartResult &result) override {
        if (!result.passed()) {
            std::cerr << (result.skipped() ? "skipped: " : "failed: ") << result.message() << "\n";
        }
    }
};

std::vector<Row> &rows() {
    static std::vector<Row> all;
    return all;
}

void print_table() {
    std::cout << "| What | perfmap | Peer | Ratio | Target |\n|---|---|---|---|---|\n";
    for (const Row &row : rows()) {
        std::string verdict = row.target.empty() ? "" : row.met ? ": met" : ": **missed**";
        std::cout << "| " << join({row.what, row.ours, row.peer, row.ratio, row.target}, " | ")
                  << verdict << " |\n";
    }
}

} // namespace

bool quick() {
    return quick_run;
}

std::string async_profiler_library() {
    const char *library = g_getenv("PERFMAP_ASYNC_PROFILER");
    return library != nullptr ? require_file(library) : "";
}

void pause_for(double seconds) {
    g_usleep(static_cast<gulong>(seconds * (quick() ? 0.1 : 1) * G_USEC_PER_SEC));
}

int scaled(int full) {
    return quick() ? std::max(full / 20, 1) : full;
}

Cost measure(const Args &command, const RunOptions &options) {
    Args silenced = Args{"sh", "-c", "exec \"$@\" >/dev/null", "sh"} + command;
    std::vector<Result> runs;
    for (double spent = 0; runs.size() < (quick() ? 1U : 5U) && spent < 5;) {
        runs.push_back(run_ok(silenced, options));
        spent += runs.back().wall;
    }
    return {median(runs, &Result::wall), median(runs, &Result::cpu),
            median(runs, &Result::peak_kib)};
}

void compare(const std::string &what, const Cost &ours, const std::string &peer, const Cost &theirs,
             const Target &target) {
    Row row{what, describe(ours), peer + ": " + describe(theirs)};
    double cost = ours.wall / theirs.wall;
    if (target.cost > 0) {
        row.ratio = format("%.2fx the time", cost);
        row.target = format("at most %gx", target.cost);
        row.met = cost <= target.cost;
    } else {
        row.ratio = format("%.1fx as fast", 1 / cost);
        row.target = target.speedup > 0 ? format("%gx", target.speedup) : "";
        row.met = 1 / cost >= target.speedup;
    }
    report(row);
}

void report(const Row &row) {
    rows().push_back(row);
}

std::string format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    g_autofree char *text = g_strdup_vprintf(pattern, arguments);
    va_end(arguments);
    return text;
}

} // namespace bench

// Usage: bench [--quick] [--gtest_list_tests] [PART-OF-A-NAME...]
int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    Args patterns;
    for (const std::string &argument : Args(argv + 1, argv + argc)) {
        if (argument == "--quick") {
            bench::quick_run = true;
        } else {
            patterns.push_back("*" + argument + "*");
        }
    }
    if (!patterns.empty()) {
        GTEST_FLAG_SET(filter, join(patterns, ":"));
    }
    testing::UnitTest &cases = *testing::UnitTest::GetInstance();
    delete cases.listeners().Release(cases.listeners().default_result_printer());
    cases.listeners().Append(new bench::Progress);
    int status = RUN_ALL_TESTS();
    if (cases.test_to_run_count() == 0) {
        std::cerr << "no case matches; --gtest_list_tests lists them\n";
        return 2;
    }
    if (!bench::rows().empty()) {
        bench::print_table();
    }
    return status;
}
