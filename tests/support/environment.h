// Where things are, and what to do when the machine lacks something that a test needs.
#pragma once

#include <string>

namespace support {

std::string perfmap();
std::string agent();
// "-agentpath:/.../libperfmap.so", with "=OPTIONS" if there are any.
std::string agentpath(const std::string &options = "");

std::string source_path(const std::string &relative);
std::string build_path(const std::string &relative);
// Below ~/.cache/perfmap, for what is costly to make and outlives a build.
std::string cache_path(const std::string &relative);

// Ends the calling test, from any depth, as skipped.
[[noreturn]] void skip(const std::string &reason);
// The same for something that CI provides: with CI=true the test fails instead.
[[noreturn]] void missing(const std::string &what);

// These return, or end the test as `missing`.
// The program's path, from PATH or from ~/.cache/perfmap/NAME/bin.
std::string require_tool(const std::string &name);
std::string require_file(const std::string &path);
void require_root();
// perf is installed and may sample, the kernel included.
void require_perf();

} // namespace support
