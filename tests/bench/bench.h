// The benchmark harness. A case is a TEST that measures perfmap beside a peer and reports rows.
#pragma once

#include "support/support.h"

namespace bench {

// With --quick, cases only show that they work: inputs are tiny and each command runs once.
bool quick();
// `full`, or a twentieth of it with --quick.
int scaled(int full);
// Sleeps that long, or a tenth of it with --quick.
void pause_for(double seconds);
// The libasyncProfiler.so that PERFMAP_ASYNC_PROFILER names, which must exist; empty without it.
std::string async_profiler_library();

struct Cost {
    double wall = 0; // Seconds.
    double cpu = 0;  // Seconds.
    long peak_kib = 0;
};

// The medians of up to five runs, fewer once they have taken five seconds. The command must
// succeed. Its standard output is discarded.
Cost measure(const Args &command, const RunOptions &options = {});

// A bound on a ratio. The default is none.
struct Target {
    double speedup = 0; // The peer takes at least this many times as long.
    double cost = 0;    // perfmap takes at most this many times as long.
};

// A row that compares wall times and shows peak memory.
void compare(const std::string &what, const Cost &ours, const std::string &peer, const Cost &theirs,
             const Target &target = {});

// A row for any other figure.
struct Row {
    std::string what;
    std::string ours;
    std::string peer;
    std::string ratio;
    std::string target;
    bool met = true;
};
void report(const Row &row);

std::string format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

// A recording that is made once and then kept in ~/.cache/perfmap/bench.
struct Input {
    std::string directory; // Holds the recording and its JVMs' journals and maps.
    std::string path;      // The recording.

    // `perfmap resolve` on it, with `options`.
    Args resolve(const Args &options = {}) const;
};

// One of the standard recordings, all made with the agent and `perf record -g`:
//   javac    javac compiling java.xml, at 25 kHz
//   small    the same at a rate that gives about 3,000 samples
//   steady   H2 at 2.5 kHz
//   tenfold  the same job with ten times the samples
//   h2, tomcat, threads (500 busy threads), jvms (40 short JVMs)
Input input(const std::string &name);
// Any other recording. `command` is run only if the cache has none of this name from this agent.
Input input(const std::string &name, const Args &perf_flags, const Args &command);

} // namespace bench
