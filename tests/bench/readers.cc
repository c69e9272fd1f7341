// Each kind of input beside the plain file, and how time and memory grow with its size.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <glib.h>
#include <linux/perf_event.h>

#include "bench/bench.h"

using namespace bench;

namespace {

// The job runs for a fixed time, so each of its recordings has about as many samples.
Input h2(const std::string &name, const Args &flags = {}) {
    return input("readers-" + name, Args{"-g", "-m", "4096", "-F", "25000"} + flags,
                 h2_workload({agentpath()}, scaled(6000)));
}

Args resolve_other(const Input &recording, const std::string &path) {
    return Input{recording.directory, path}.resolve();
}

void save(const Args &command, const std::string &path) {
    run_ok(Args{"sh", "-c", R"("$@" >"$0")", path} + command);
}

Cost through_pipe(const std::string &path, const Args &command) {
    return measure(Args{"sh", "-c", R"(cat "$0" | "$@")", path} + command);
}

std::string title(const std::string &kind, const std::string &path) {
    return format("`resolve`, %s (%.0f MB)", kind.c_str(),
                  static_cast<double>(std::filesystem::file_size(path)) / 1e6);
}

// `reading` is what it takes just to get the bytes.
void compare_with_plain(const std::string &what, const Cost &ours, const Cost &reading) {
    Cost plain = measure(h2("plain").resolve());
    report({what, format("%.3f s, %ld MiB", ours.wall, ours.peak_kib / 1024),
            format("plain file: %.3f s; reading alone: %.3f s", plain.wall, reading.wall),
            format("%.2fx the time", ours.wall / plain.wall), "at most 1.5x, plus the reading",
            ours.wall <= 1.5 * plain.wall + reading.wall});
}

// A copy of a recording in the format of a pipe, with each round's samples `times` over.
void multiply_samples(const std::string &from, const std::string &to, size_t times) {
    constexpr size_t HEADER_SIZE = 16;
    constexpr uint32_t FINISHED_ROUND = 68;
    std::string bytes = read_file(from);
    std::ofstream out(to, std::ios::binary);
    out << bytes.substr(0, HEADER_SIZE);
    std::string samples;
    perf_event_header header{};
    for (size_t at = HEADER_SIZE; at < bytes.size(); at += header.size) {
        std::memcpy(&header, &bytes[at], sizeof header);
        if (header.type == PERF_RECORD_SAMPLE) {
            samples.append(bytes, at, header.size);
            continue;
        }
        if (header.type == FINISHED_ROUND) {
            for (size_t i = 0; i < times; i++) {
                out << samples;
            }
            samples.clear();
        }
        out.write(&bytes[at], header.size);
    }
}

void compare_growth(const std::string &what, const Args &large, const Args &small) {
    compare(what, measure(large), "perfmap on a tenth", measure(small), {.cost = 10});
}

} // namespace

TEST(readers, pipe) {
    Input plain = h2("plain");
    TempDir dir;
    std::string path = dir / "piped";
    save({"perf", "inject", "-i", plain.path, "-o", "-"}, path);
    compare_with_plain(title("pipe", path), through_pipe(path, resolve_other(plain, "-")),
                       through_pipe(path, {"dd", "bs=1M", "of=/dev/null"}));
}

TEST(readers, zstd) {
    Input packed = h2("zstd", {"-z"});
    TempDir dir;
    save({require_tool("zstd"), "-1", "-c", h2("plain").path}, dir / "zst");
    compare_with_plain(title("zstd", packed.path), measure(packed.resolve()),
                       measure({"zstd", "-t", dir / "zst"}));
}

TEST(readers, directory) {
    compare_with_plain("`resolve`, --threads directory",
                       measure(h2("threads", {"--threads"}).resolve()), {});
}

TEST(readers, text) {
    Input plain = h2("plain");
    TempDir dir;
    std::string script = dir / "script";
    std::string folded = dir / "folded";
    save({"perf", "script", "-i", plain.path}, script);
    save(plain.resolve(), folded);
    Cost ours = measure(resolve_other(plain, script));
    compare(title("`perf script` text", script), ours, "its recording", measure(plain.resolve()),
            {.cost = 1.5});
    compare_with_plain(title("folded text", folded), measure(resolve_other(plain, folded)),
                       measure({"cat", folded}));
    g_autofree char *peer = g_find_program_in_path("stackcollapse-perf.pl");
    if (peer == nullptr) {
        skip("stackcollapse-perf.pl, from github.com/brendangregg/FlameGraph, is not on PATH");
    }
    compare(title("`perf script` text", script), ours, "stackcollapse-perf.pl",
            measure({peer, "--all", script}), {.speedup = 40});
}

TEST(readers, wrapped_text) {
    Input plain = h2("plain");
    TempDir dir;
    save(plain.resolve(), dir / "folded");
    save({"gzip", "-1", "-c", dir / "folded"}, dir / "gzip");
    save({"iconv", "-f", "UTF-8", "-t", "UTF-16", dir / "folded"}, dir / "UTF-16");
    for (const std::string kind : {"gzip", "UTF-16"}) {
        save(Args{"cat"} + Args(10, dir / kind), dir / "tenfold");
        compare_growth(title("folded text in " + kind, dir / "tenfold"),
                       resolve_other(plain, dir / "tenfold"), resolve_other(plain, dir / kind));
    }
}

// Each interval has other stacks, so the sum grows with their number.
TEST(readers, intervals) {
    TempDir dir;
    int count = scaled(2000);
    for (int interval = 0; interval < count; interval++) {
        std::string stacks;
        for (int i = 0; i < 500; i++) {
            stacks += format("java;a.B.m%d_[j];a.C.m%d_[j];a.D.m%d_[i] 1\n", interval / 50,
                             interval % 50, i);
        }
        dir.write(format("all/%04d", interval), stacks);
        if (interval < count / 10) {
            dir.write(format("tenth/%04d", interval), stacks);
        }
    }
    compare_growth(format("`resolve`, a folder of %d intervals", count),
                   {perfmap(), "resolve", "-i", dir / "all"},
                   {perfmap(), "resolve", "-i", dir / "tenth"});
}

TEST(readers, pprof) {
    Input plain = h2("plain");
    TempDir dir;
    std::string path = dir / "profile.pb.gz";
    run_ok(plain.resolve({"-o", path}));
    compare(title("pprof", path), measure(resolve_other(plain, path)), "its recording",
            measure(plain.resolve()), {.cost = 1});
}

// Repeating a round's samples also multiplies the ring buffer that it stands for, and two rounds
// are needed at a time. So this starts from a recording with perf's default ring.
TEST(readers, two_gigabytes) {
    Input plain =
        input("default-ring", {"-g", "-F", "25000"}, h2_workload({agentpath()}, scaled(10000)));
    TempDir dir;
    save({"perf", "inject", "-i", plain.path, "-o", "-"}, dir / "piped");
    size_t times = scaled(200) * size_t{1000000} / std::filesystem::file_size(dir / "piped") + 1;
    multiply_samples(dir / "piped", dir / "small", times);
    multiply_samples(dir / "piped", dir / "large", 10 * times);
    compare_growth(title("H2's samples repeated", dir / "large"),
                   resolve_other(plain, dir / "large"), resolve_other(plain, dir / "small"));
}

TEST(readers, two_gigabytes_of_stack_copies) {
    auto flags = [](const char *frequency) {
        return Args{"--call-graph", "dwarf,32768", "-m", "64M", "-F", frequency};
    };
    Recording small(h2_workload({agentpath()}, scaled(10000)), flags("500"));
    Recording large(h2_workload({agentpath()}, scaled(10000)), flags("5000"));
    compare_growth(title("H2 with 32 KB stack copies", large.path),
                   {perfmap(), "resolve", "-i", large.path},
                   {perfmap(), "resolve", "-i", small.path});
}
