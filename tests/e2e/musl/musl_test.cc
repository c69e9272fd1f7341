// The agent, built for glibc, in a JVM that runs on musl.
#include "../unwind/graphs.h"

#include <csignal>

namespace {

class Musl : public testing::Test {
  protected:
    void SetUp() override {
        jdk = require_jdk(25);
        std::string compiler = require_tool("musl-gcc");
        // The JVM names glibc's loader among its libraries, but takes nothing from it.
        run_ok({compiler, "-shared", "-x", "c", "/dev/null", "-o", dir / "ld-linux-x86-64.so.2"});
        std::filesystem::copy(dir / "ld-linux-x86-64.so.2", dir / "ld-linux-aarch64.so.1");
        run_ok({compiler, "-O1", "-rdynamic", "-I" + jdk.home + "/include",
                "-I" + jdk.home + "/include/linux", source_path("tests/e2e/musl/launcher/java.c"),
                "-Wl,-rpath," + dir.path() + ":" + jdk.home + "/lib/server", "-o", dir / "java"});
    }

    Args java(const Args &arguments) const {
        return Args{dir / "java", "libjvm.so", "-Djava.class.path=" + workload_classes(),
                    "-Djava.library.path=" + workload_classes()} +
               arguments;
    }

    Jdk jdk;
    TempDir dir;
};

} // namespace

TEST_F(Musl, VirtualThreadsHaveTheirFrozenFrames) {
    expect_share("exact", record_virtual_frames(java({}), 400), is_exact_task, 0.995);
}

TEST_F(Musl, AnAttachGivesWholeStacksAndTraces) {
    require_root();
    Process jvm(java({"Spin", "900000"}));
    jvm.wait_for("ready");
    ASSERT_THAT(read_file("/proc/" + jvm.pid_text() + "/maps"), HasSubstr("musl"));
    Result recorded = run_ok(
        {perfmap(), "record", "-p", jvm.pid_text(), "-d", "2", "-F", "999", "--format", "folded"});
    expect_share(
        "whole", Folded(recorded.out).with("Spin.work"),
        [](const Stack &s) { return is_whole(s) && s.has("run_main") && s.has("Spin.main"); },
        0.995);

    Result traced =
        run_ok({perfmap(), "trace", "--force", "Spin.work", "-p", jvm.pid_text(), "-d", "1"});
    EXPECT_THAT(traced.out, HasSubstr("Spin.work"));
    EXPECT_TRUE(jvm.running());
}

TEST_F(Musl, TheAgentsEventsWork) {
    for (const auto &[event, method] : {std::pair{"alloc", "wasteSmall"},
                                        {"lock", "payAtTill"},
                                        {"native-memory", "leakBlocks"}}) {
        Folded folded = record_command(java({"Problems", event}), {"-e", event});
        EXPECT_GT(folded.share(std::string("Problems.") + method), 0.1) << folded;
    }
}

TEST_F(Musl, AFailedWriteNamesItsCause) {
    Result result = run_ok(Args{"sh", "-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"} +
                           java({"-XX:-UsePerfData", agentpath(), "Spin", "0"}));
    EXPECT_THAT(result.err, HasSubstr("File too large"));
}
