// Recording a command with perf, and resolving the result with perfmap.
#pragma once

#include "support/files.h"
#include "support/folded.h"
#include "support/process.h"

namespace support {

// `perf record` with `flags`, writing to `output`, at 999 Hz unless the flags hold -F or -c. It
// leaves the user's build-id cache alone. Append "-p PID", or "--" and a command.
Args perf_record(const std::string &output, const Args &flags);
// The number of samples in a recording, as perf counts them.
uint64_t perf_sample_count(const std::string &recording);
// The output of `perfmap resolve -i input`, which must succeed.
Folded resolve(const std::string &input, const Args &options = {});

// A finished recording of a command that ended with status 0.
struct Recording {
    explicit Recording(const Args &command, const Args &perf_flags = {"-g"},
                       const RunOptions &options = {});

    Folded resolve(const Args &options = {}) const {
        return support::resolve(path, options);
    }

    TempDir dir;
    std::string path = dir / "perf.data";
    Result result; // The command's output, mixed with perf's messages.
    pid_t pid = 0; // The command's, or 0 if it ended within milliseconds.
};

} // namespace support
