// What record leaves behind, in the JVMs and in itself, when things go wrong or go on for long.
#include "e2e/live/service.h"

#include <csignal>
#include <list>

using testing::IsEmpty;

namespace {

class CleanUp : public RecordOnce {};

TEST_F(CleanUp, AFailedAttachLeavesNothingInASmallTmp) {
    Service service(jdk, {.contained = true, .setup = "mount -t tmpfs -o size=100k tmpfs /tmp"});
    Result result = run({perfmap(), "record", "-p", service.pid_text(), "-o", dir / "out.html"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("make room in its /tmp"));
    EXPECT_THAT(service.leftovers("/var/tmp"), IsEmpty());
    expect_as_found(service);
}

TEST_F(CleanUp, RecordersThatStartTogetherShareTheAgent) {
    Service service(jdk);
    for (int round = 0; round < 3; round++) {
        std::list<Process> recorders;
        for (int i = 0; i < 4; i++) {
            recorders.emplace_back(
                Args{perfmap(), "record", "-p", service.pid_text(), "-o", dir / std::to_string(i)});
        }
        for (Process &recorder : recorders) {
            recorder.wait_for("sampling until");
        }
        for (Process &recorder : recorders) {
            EXPECT_TRUE(exists(journal_path(service.pid())));
            recorder.signal(SIGINT);
            EXPECT_EQ(recorder.wait().status, 0);
        }
        expect_as_found(service);
    }
}

TEST_F(CleanUp, ACommandInheritsTheSignalsThatTheToolWasGiven) {
    Args show = {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"};
    EXPECT_EQ(run_ok(Args{perfmap(), "record", "-o", dir / "out.folded", "--"} + show).out,
              run_ok(show).out);
}

TEST_F(CleanUp, JvmsThatStartAfterTheDurationLeaveNoFiles) {
    Process recorder(
        {perfmap(), "record", "-d", "0.1", "-e", "cpu,lock", "-o", dir / "out.folded", "--", "sh",
         "-c", "read go; " + shell_words(jdk.java({"Spin", "500"})) + "& echo $! >&2; wait"});
    recorder.wait_for("sampler: ");
    recorder.write("go\n");
    Result result = recorder.wait();
    EXPECT_EQ(result.out, "ready\n") << result;
    for (const std::string &line : split(result.err)) {
        if (g_ascii_isdigit(line[0])) {
            EXPECT_FALSE(exists(journal_path(std::stoi(line))));
        }
    }
}

long resident_kib(pid_t pid) {
    std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
    return std::stol(status.substr(status.find("RssAnon:") + strlen("RssAnon:")));
}

// Each JVM would hold on to more than 10 descriptors and 2 MB.
TEST_F(CleanUp, JvmsThatHaveEndedHoldNoDescriptorsOrMemory) {
    std::string jvm = shell_words(jdk.java({"-XX:+UseSerialGC", "Spin", "30"}));
    Process recorder(
        {perfmap(), "record", "-o", dir / "out.folded", "--", "sh", "-c",
         "while read n; do for i in $(seq $n); do " + jvm + "; done; echo ran $n; done"});
    auto run_and_forget = [&](const std::string &count) {
        recorder.write(count + "\n");
        recorder.wait_for("ran " + count);
        EXPECT_TRUE(wait_until([&] { return !contains(open_files(recorder.pid()), ".journal"); }));
        return split(open_files(recorder.pid())).size();
    };
    size_t descriptors = run_and_forget("12");
    long resident = resident_kib(recorder.pid());
    EXPECT_LT(run_and_forget("24"), descriptors + 24) << open_files(recorder.pid());
#ifndef __SANITIZE_ADDRESS__ // which keeps freed memory
    EXPECT_LT(resident_kib(recorder.pid()), resident + 24 * 512);
#endif
    EXPECT_EQ(recorder.wait().status, 0);
    EXPECT_GT(Folded(read_file(dir / "out.folded")).with("Spin.work").total(), 0U);
}

} // namespace
