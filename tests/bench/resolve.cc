// `perfmap resolve` to folded stacks, beside samply and perf script.
#include <filesystem>

#include "bench/bench.h"

using namespace bench;

namespace {

Cost samply(const Input &recording) {
    TempDir dir;
    return measure({require_tool("samply"), "import", "--save-only", "-o", dir / "profile.json",
                    recording.path});
}

Cost perf_script(const Input &recording) {
    return measure({"perf", "script", "-i", recording.path});
}

std::string title(const std::string &job, const Input &recording) {
    auto bytes = static_cast<double>(std::filesystem::file_size(recording.path));
    return format("`resolve`, %s (%.1f MB)", job.c_str(), bytes / 1e6);
}

void compare_with_samply(const std::string &name, const std::string &job,
                         const Target &target = {}) {
    Input recording = input(name);
    Cost ours = measure(recording.resolve());
    compare(title(job, recording), ours, "samply", samply(recording), target);
}

} // namespace

TEST(resolve, javac) {
    Input recording = input("javac");
    std::string what = title("javac at 25 kHz", recording);
    Cost ours = measure(recording.resolve());
    Cost theirs = samply(recording);
    compare(what, ours, "samply", theirs, {.speedup = 15});
    double memory = static_cast<double>(ours.peak_kib) / static_cast<double>(theirs.peak_kib);
    report({what + ", peak memory", format("%ld MiB", ours.peak_kib / 1024),
            format("samply: %ld MiB", theirs.peak_kib / 1024), format("%.2fx the memory", memory),
            "at most a third", memory * 3 <= 1});

    TempDir dir;
    Cost stored = measure(recording.resolve({"-o", dir / "out.folded"}));
    auto bytes = static_cast<double>(std::filesystem::file_size(dir / "out.folded"));
    compare(what + format(", into a file of %.0f MB", bytes / 1e6), stored, "samply", theirs,
            {.speedup = 10});
}

TEST(resolve, small) {
    Input recording = input("small");
    compare(title(format("javac, %ju samples", perf_sample_count(recording.path)), recording),
            measure(recording.resolve()), "perf script", perf_script(recording), {.speedup = 2});
}

TEST(resolve, tenfold) {
    Input tenfold = input("tenfold");
    compare(title("H2, ten times the samples", tenfold), measure(tenfold.resolve()),
            "perfmap on a tenth", measure(input("steady").resolve()), {.cost = 10});
}

TEST(resolve, h2) {
    compare_with_samply("h2", "H2", {.speedup = 8});
}

TEST(resolve, tomcat) {
    compare_with_samply("tomcat", "Tomcat", {.speedup = 8});
}

TEST(resolve, threads) {
    compare_with_samply("threads", "500 threads");
}

TEST(resolve, jvms) {
    compare_with_samply("jvms", "40 short JVMs", {.speedup = 8});
}
