// A native library without a file keeps its names and its Java callers.
#include "support/support.h"

namespace {

class VanishedLibrary : public testing::TestWithParam<const char *> {
  protected:
    void SetUp() override {
        require_perf();
        run_ok({require_tool("gcc"), "-O1", "-shared", "-fPIC", "-o", library, "-xc", "-"},
               {.input = "long vanished_work(long x) {"
                         "    for (volatile int i = 0; i < 20000; i++) x = x * 31 + i;"
                         "    return x;"
                         "}"});
    }

    Args program(const Args &flags, const char *milliseconds) const {
        return default_jdk().java(flags + Args{"-Djava.library.path=" + workload_classes(),
                                               "Vanishing", library, GetParam(), milliseconds});
    }

    static void expect_whole(const Folded &profile) {
        Folded work = profile.with("vanished_work");
        EXPECT_GT(work.total(), 20U) << profile;
        EXPECT_GT(work.share("Vanishing.main"), 0.99) << work;
        EXPECT_GT(profile.with("Vanishing.work").share("vanished_work"), 0.9) << profile;
    }

    TempDir dir;
    std::string library = dir / "libwork.so";
};

INSTANTIATE_TEST_SUITE_P(, VanishedLibrary, testing::Values("deleted", "memfd"),
                         [](const auto &info) { return info.param; });

TEST_P(VanishedLibrary, InACommandThatIsRecorded) {
    run_ok(Args{perfmap(), "record", "-F", "999", "--save", dir / "saved", "-o", dir / "out.folded",
                "--"} +
           program({}, "1000"));
    expect_whole(Folded(read_file(dir / "out.folded")));
    expect_whole(resolve(dir / "saved"));
}

TEST_P(VanishedLibrary, InARunningJvm) {
    Process jvm(program({agentpath()}, "600000"));
    jvm.wait_for("ready");
    expect_whole(Folded(run_ok({perfmap(), "record", "-p", jvm.pid_text(), "-F", "999", "-d", "1",
                                "--format", "folded"})
                            .out));
    run_ok(perf_record(dir / "perf.data",
                       {"--call-graph", "dwarf", "-p", jvm.pid_text(), "--", "sleep", "1"}));
    expect_whole(resolve(dir / "perf.data"));
}

} // namespace
