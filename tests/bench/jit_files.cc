// `perfmap resolve` with only a map or only a jitdump, beside perf's way to read the same file.
#include <filesystem>

#include "bench/bench.h"

using namespace bench;
namespace fs = std::filesystem;

namespace {

// A short javac run whose agent writes a map with all inline chains, and a jitdump.
struct JitFiles {
    JitFiles()
        : recording(javac_workload({agentpath("unfoldall,jitdump")}, dir / "classes",
                                   quick() ? "javax/xml/xpath" : "com/sun/org/apache/xerces"),
                    {"-g", "-k", "mono"}, {.env = {"JITDUMPDIR=" + dir.path()}}) {
    }

    void compare_reading(const std::string &kind, const fs::path &file, const std::string &peer,
                         const Args &peer_command) const {
        TempDir only;
        fs::copy(file, only.path());
        compare(format("`resolve` with %s (%.1f MB)", kind.c_str(),
                       static_cast<double>(fs::file_size(file)) / 1e6),
                measure({perfmap(), "resolve", "-i", recording.path, "--jit-dir", only.path()}),
                peer, measure(peer_command));
    }

    TempDir dir;
    Recording recording;
};

} // namespace

TEST(jit_files, map_and_jitdump) {
    JitFiles files;
    const Recording &recording = files.recording;
    files.compare_reading("an `unfoldall` map", map_path(recording.pid), "perf script",
                          {"perf", "script", "-i", recording.path});
    files.compare_reading("a jitdump", files.dir / format("jit-%d.dump", recording.pid),
                          "perf inject --jit",
                          {"perf", "--buildid-dir", files.dir / "cache", "inject", "--jit", "-i",
                           recording.path, "-o", files.dir / "injected.data"});
}
