// Each output format and `perfmap diff` beside folded stacks, and the page in Chromium.
#include <filesystem>
#include <sstream>

#include "bench/bench.h"
#include "e2e/outputs/readers.h"

using namespace bench;

TEST(outputs, formats) {
    Input recording = input("javac");
    Cost folded = measure(recording.resolve());
    for (const char *name : {"html", "svg", "pprof", "text", "jfr", "otlp"}) {
        compare(format("`resolve --format %s`, javac at 25 kHz", name),
                measure(recording.resolve({"--format", name})), "folded", folded, {.cost = 1.5});
    }
}

TEST(outputs, diff) {
    Input recording = input("javac");
    Cost once = measure(recording.resolve());
    Cost twice{2 * once.wall, 2 * once.cpu, 2 * once.peak_kib};
    for (const char *name : {"html", "text", "folded"}) {
        Args diff{perfmap(),      "diff",      recording.path,
                  recording.path, "--jit-dir", recording.directory,
                  "--format",     name};
        compare(format("`diff --format %s`, javac at 25 kHz", name), measure(diff), "folded, twice",
                twice, {.cost = 1.5});
    }
}

static void report_page(const std::string &what, const std::string &page) {
    double megabytes = static_cast<double>(std::filesystem::file_size(page)) / 1e6;
    double drawn = 0;
    double zoom = 0;
    ASSERT_TRUE(std::istringstream(run_ok(in_chromium("timing.mjs") + Args{page}).out) >> drawn >>
                zoom);
    report({.what = what + ": size",
            .ours = format("%.1f MB", megabytes),
            .target = "under 10 MB",
            .met = megabytes < 10});
    report({.what = what + ": until it is drawn",
            .ours = format("%.0f ms", drawn),
            .target = "under 1 s",
            .met = drawn < 1000});
    report({.what = what + ": the slowest of 20 zooms",
            .ours = format("%.0f ms", zoom),
            .target = "under 100 ms",
            .met = zoom < 100});
}

TEST(outputs, page) {
    TempDir dir;
    run_ok(input("javac").resolve({"-o", dir / "cpu.html"}));
    report_page("The page of javac at 25 kHz", dir / "cpu.html");
    run_ok(Args{perfmap(), "record", "-e", "all", "-F", "999", "-o", dir / "all.html", "--"} +
           javac_workload({}, dir.path(), quick() ? "org/w3c/dom/events" : ""));
    report_page("The page of javac with all events", dir / "all.html");
}
