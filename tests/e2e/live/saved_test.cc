// The folders of record --save.
#include "e2e/live/service.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace {

class Saved : public RecordOnce {};

// The main thread has its command on its stack, and the first thread the environment.
TEST_F(Saved, HoldsNoDataOfTheProgram) {
    const std::string secret = "correct-horse-battery";
    Service service(jdk, {.commands = {"first"}, .wrapper = {"env", "TOKEN=" + secret}});
    Recorder recorder({"-p", service.pid_text(), "-e", "cpu,wall", "--save", dir / "saved"});
    service.tell(secret);
    Recorder::let_run(service.pid(), 0.3);
    recorder.interrupt();
    for (const auto &entry : fs::recursive_directory_iterator(dir / "saved")) {
        EXPECT_FALSE(entry.is_regular_file() && contains(read_file(entry.path()), secret))
            << entry.path();
    }
    // The recording is compressed, so perf unpacks it.
    std::string dump = run_ok({"perf", "report", "-D", "-i", dir / "saved/perf.data"}).out;
    EXPECT_THAT(dump, HasSubstr("FP chain"));
    EXPECT_THAT(dump, Not(HasSubstr("ustack")));
}

TEST_F(Saved, KeepsTheNamesOfJvmsThatEndedLongBefore) {
    std::string jvm = shell_words(jdk.java({"Spin", "300"}));
    Process recorder({perfmap(), "record", "--pids", "--save", dir / "saved", "-o",
                      dir / "out.folded", "--", "sh", "-c", jvm + "; cat; " + jvm});
    // A journal is saved when its JVM is forgotten.
    ASSERT_TRUE(wait_until([&] {
        return exists(dir / "saved") && contains(join(files_in(dir / "saved"), " "), ".journal");
    }));
    ASSERT_EQ(recorder.wait().status, 0);
    EXPECT_GT(Folded(read_file(dir / "out.folded")).share("Spin.work"), 0.2);
    EXPECT_EQ(run_ok({perfmap(), "resolve", "-i", dir / "saved", "--pids"}).out,
              read_file(dir / "out.folded"));
}

// Two recordings of LiveService in a container, without their binaries and kernel symbols. The
// figures are those that perfmap 0.1 gives for them.
TEST(SavedByAnEarlierVersion, OpensWhole) {
    TempDir dir;
    run_ok({"tar", "-xf", source_path("tests/e2e/live/saved-by-0.1.tar.xz"), "-C", dir.path()});

    Folded cpu = resolve(dir / "cpu", {"--threads"});
    EXPECT_EQ(cpu.total(), 21U);
    EXPECT_EQ(cpu.with("[a-spinning-thread-with-a-long-name]").share([](const Stack &stack) {
        return stack.has_call("call_stub", "java.lang.Thread.run") &&
               stack.has_call("LiveService.lambda$spin$0", "LiveService.first");
    }),
              1)
        << cpu;

    Folded waits = resolve(dir / "off-cpu", {"--threads"});
    EXPECT_EQ(waits.total(), 25728864683U);
    EXPECT_EQ(waits.with("[a-thread-that-waits-for-ever]").total(), 1500493112U);
}

} // namespace
