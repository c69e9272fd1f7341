#include "support/recording.h"

#include <algorithm>
#include <stdexcept>

#include "support/environment.h"

namespace support {

Args perf_record(const std::string &output, const Args &flags) {
    require_perf();
    // Watching for BPF programs would add up to a second to each run.
    Args command{"perf", "record", "--no-buildid-cache", "--no-bpf-event", "-o", output};
    bool has_rate = std::any_of(flags.begin(), flags.end(), [](const std::string &flag) {
        return flag.rfind("-F", 0) == 0 || flag.rfind("-c", 0) == 0;
    });
    return command + (has_rate ? Args{} : Args{"-F", "999"}) + flags;
}

uint64_t perf_sample_count(const std::string &recording) {
    return split(run_ok({"perf", "script", "-i", recording, "-F", "tid", "-G"}).out).size();
}

Folded resolve(const std::string &input, const Args &options) {
    return Folded(run_ok(Args{perfmap(), "resolve", "-i", input} + options).out);
}

Recording::Recording(const Args &command, const Args &perf_flags, const RunOptions &options) {
    Process perf(perf_record(path, perf_flags) + Args{"--"} + command, options);
    result = perf.wait();
    if (result.status != 0) {
        throw std::runtime_error("perf record " + join(command, " ") + " failed:\n" + result.out +
                                 result.err);
    }
    pid = perf.descendants().empty() ? 0 : perf.descendants().front();
}

} // namespace support
