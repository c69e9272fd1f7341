// Input past a stated limit is refused, and long input needs no more memory than short input.
#include <filesystem>

#include "support/support.h"
#include "unit/perfdata/bytes.h"

using namespace perf_bytes;

namespace {

// Runs `perfmap resolve` on what the shell command prints, with 512 MB of memory. $1 and $2 are
// files with the given contents.
Result resolve_capped(const std::string &producer, const std::string &first = "",
                      const std::string &second = "") {
    TempDir dir;
    return run({"sh", "-c", "(" + producer + R"() | (ulimit -d 524288 && exec "$0" resolve -i -))",
                perfmap(), dir.write("first", first), dir.write("second", second)});
}

void expect_refused(const Result &result, const std::string &cause) {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
}

std::string repeated(const std::string &bytes, size_t count) {
    std::string all;
    for (size_t i = 0; i < count; i++) {
        all += bytes;
    }
    return all;
}

const char *const FOREVER = R"(cat "$1"; while cat "$2"; do :; done)";

} // namespace

TEST(Limits, EndlessLinesAndStacksAreRefused) {
    expect_refused(resolve_capped(FOREVER, "a;b 1\n", repeated("a;", 1 << 16)),
                   "line 2: the line is longer");
    expect_refused(
        resolve_capped(FOREVER, "java 1 1.0: cycles:\n", repeated("\ta f (/a)\n", 1 << 14)),
        "deeper than the limit");
    expect_refused(resolve_capped(R"(cat "$1")", repeated("a;", 200000) + "b 1\n"),
                   "deeper than the limit");
    expect_refused(resolve_capped("cat /dev/zero"), "binary data");
}

TEST(Limits, EndlessEventsAndIdsAreRefused) {
    expect_refused(
        resolve_capped(FOREVER, pipe_start(), repeated(attr_record(usual_attr(), 2), 1000)),
        "more events than the limit");
    std::string huge = file("");
    huge.replace(32, 8, words({uint64_t{1} << 30})); // the size of the attributes
    TempDir dir;
    std::string path = dir.write("perf.data", huge);
    run_ok({"truncate", "-s", "2G", path});
    expect_refused(run({perfmap(), "resolve", "-i", path}), "larger than the limit");
}

TEST(Limits, ADecompressionBombIsRefused) {
    std::string frame =
        compressed(repeated(sample({.chain = Words(1000, 0)}), 1000), 81, 60000).substr(8);
    expect_refused(resolve_capped(R"(cat "$1")",
                                  pipe_start() + record(81, repeated(frame, 60000 / frame.size()))),
                   "expands past the limit");

    std::string gigabyte_window("\x28\xb5\x2f\xfd\x00\xa0\x00\x00", 8);
    expect_refused(resolve_capped(R"(cat "$1")", pipe_start() + record(81, gigabyte_window)),
                   "too much memory");
}

TEST(Limits, AGigabyteWithoutRoundsFitsTheMemory) {
    std::string part = repeated(sample({.rest = Words(4000, 0)}), 500);
    Result result =
        resolve_capped(R"(cat "$1"; for i in $(seq 64); do cat "$2"; done)", pipe_start(), part);
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(Folded(result.out).total(), 32000U);
}

TEST(Limits, ALargeFileIsNotKeptInMemory) {
    TempDir dir;
    std::string path = dir / "perf.data";
    for (const auto &[start, part] :
         {std::pair{pipe_start(), repeated(sample({.rest = Words(4000, 0)}), 100)},
          std::pair{std::string("a;b 1\n"), repeated(std::string(32000, 'f') + " 1\n", 100)}}) {
        run_ok({"sh", "-c", R"((cat "$1"; for i in $(seq 100); do cat "$2"; done) >"$0")", path,
                dir.write("start", start), dir.write("part", part)});
        Result result = run_ok({perfmap(), "resolve", "-i", path});
        EXPECT_GE(Folded(result.out).total(), 10000U);
        EXPECT_LT(result.peak_kib, 100 * 1024); // a third of the file
    }
}

TEST(Limits, RunningOutOfMemoryIsAnError) {
    TempDir dir;
    for (const char *kib : {"60000", "100000", "170000"}) {
        Result result = run(
            {"sh", "-c",
             R"(seq -f 'a;frame%.0f 1' 100000000 | (ulimit -d $1 && exec "$0" resolve -i - -o "$2"))",
             perfmap(), kib, dir / "out"});
        expect_refused(result, "perfmap: out of memory");
        EXPECT_THAT(result.err, Not(HasSubstr("GLib-ERROR")));
        EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
    }
}
