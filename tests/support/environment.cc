#include "support/environment.h"

#include <glib.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace support {
namespace {

// googletest ends a test quietly on this exception, taking the result as already reported.
[[noreturn]] void end_test() {
    throw testing::AssertionException(
        testing::TestPartResult(testing::TestPartResult::kSkip, __FILE__, __LINE__, ""));
}

} // namespace

std::string perfmap() {
    return build_path("perfmap");
}

std::string agent() {
    return build_path("libperfmap.so");
}

std::string agentpath(const std::string &options) {
    return "-agentpath:" + agent() + (options.empty() ? "" : "=" + options);
}

std::string source_path(const std::string &relative) {
    return PM_SOURCE_DIR "/" + relative;
}

std::string build_path(const std::string &relative) {
    return PM_BUILD_DIR "/" + relative;
}

std::string cache_path(const std::string &relative) {
    return PM_CACHE_DIR "/" + relative;
}

void skip(const std::string &reason) {
    [&] { GTEST_SKIP() << reason; }();
    end_test();
}

void missing(const std::string &what) {
    if (g_strcmp0(g_getenv("CI"), "true") != 0) {
        skip("needs " + what);
    }
    ADD_FAILURE() << "CI must provide " << what;
    end_test();
}

std::string require_tool(const std::string &name) {
    g_autofree char *found = g_find_program_in_path(name.c_str());
    std::string path = found ? found : cache_path(name + "/bin/" + name);
    if (access(path.c_str(), X_OK) != 0) {
        missing("the program " + name);
    }
    return path;
}

std::string require_file(const std::string &path) {
    if (access(path.c_str(), R_OK) != 0) {
        missing(path);
    }
    return path;
}

void require_root() {
    if (geteuid() != 0) {
        missing("root");
    }
}

void require_perf() {
    require_tool("perf");
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    int fd = static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
    if (fd < 0) {
        missing("permission to use perf events (root, or kernel.perf_event_paranoid <= 1)");
    }
    close(fd);
}

} // namespace support
