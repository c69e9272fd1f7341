// record finds a process's binaries wherever they are, and whoever it runs as.
#include "e2e/live/service.h"

#include <csignal>
#include <filesystem>

namespace fs = std::filesystem;

namespace {

class Files : public RecordOnce {};

TEST_F(Files, OfAJdkUnderANonAsciiPath) {
    require_root();
    std::string home = dir / "jdk-é";
    fs::create_directory(home);
    Service service(
        Jdk{jdk.version, home},
        {.commands = {"first"},
         .wrapper = {"unshare", "--mount", "sh", "-c",
                     shell_words({"mount", "--bind", jdk.home, home}) + "&& exec \"$@\"", "sh"}});
    expect_whole_stacks(record(service, {"--threads"}));
}

// Netty and RocksDB do that. The last samples are resolved when the JVM has gone too.
TEST_F(Files, OfALibraryThatIsDeletedAfterLoading) {
    std::string library = dir / "libproblems.so";
    fs::copy(workload_classes() + "/libproblems.so", library);
    Process recorder(Args{perfmap(), "record", "-F", "999", "--save", dir / "saved", "-o",
                          dir / "out.folded", "--"} +
                     jdk.java({"-Djava.library.path=" + dir.path(), "Problems", "native-memory"}));
    ASSERT_TRUE(wait_until([&] {
        return !recorder.descendants().empty() &&
               contains(read_file("/proc/" + std::to_string(recorder.descendants()[0]) + "/maps"),
                        library);
    }));
    fs::remove(library);
    // Only root could still open it through the JVM, and only while that lives.
    ASSERT_TRUE(wait_until([&] { return contains(open_files(recorder.pid()), "libproblems"); }));
    ASSERT_EQ(recorder.wait().status, 0);
    Folded profile(read_file(dir / "out.folded"));
    EXPECT_GT(profile.with("Java_Problems_").share("Problems.main"), 0.99) << profile;
    EXPECT_EQ(resolve(dir / "saved").with("Java_Problems_").total(),
              profile.with("Java_Problems_").total());
}

// The container makes the JDK and the classes readable.
TEST_F(Files, OfAnOrdinaryUsersOwnJvm) {
    if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) > 2) {
        skip("this kernel lets only root sample");
    }
    Service service(jdk, {.commands = {"first"}, .wrapper = as_nobody(), .contained = true});
    Process recorder(as_nobody() + without_perf() +
                         Args{install_for_all(dir), "record", "-p", service.pid_text(), "-F", "999",
                              "--threads", "--format", "folded"},
                     {.directory = "/"});
    recorder.wait_for("sampling until");
    Recorder::let_run(service.pid(), 0.3);
    recorder.signal(SIGINT);
    Result result = recorder.wait();
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr("sampler: perf rings"));
    expect_whole_stacks(Folded(result.out));
    expect_as_found(service);
}

TEST_F(Files, OfAKernelThatHidesItsAddresses) {
    require_root();
    Args without_syslog = {"setpriv", "--bounding-set=-syslog"};
    if (run_ok(without_syslog + Args{"grep", "-m1", " _stext$", "/proc/kallsyms"}).out[0] != '0') {
        skip("this kernel shows its addresses to everyone");
    }
    EXPECT_THAT(
        run_ok(without_syslog + Args{perfmap(), "record", "-o", dir / "out.folded", "--", "true"})
            .err,
        testing::ContainsRegex("hides addresses; .*(SYSLOG|kptr_restrict=1)"));
}

// They are the capabilities of the systemd unit and the DaemonSet.
TEST_F(Files, OfAnotherUsersContainerWithFewCapabilities) {
    Cgroup cgroup;
    Service service(jdk, {.commands = {"first"},
                          .wrapper = as_nobody(),
                          .contained = true,
                          .outside = cgroup.enter()});
    Recorder recorder({"--cgroup", cgroup.path(), "-F", "999", "--threads", "-e", "cpu,wall"},
                      {"setpriv", "--no-new-privs",
                       "--bounding-set=-all,+bpf,+perfmon,+syslog,+sys_ptrace,+dac_read_search,"
                       "+setuid,+setgid,+kill"});
    Recorder::let_run(service.pid(), 0.3);
    expect_whole_stacks(recorder.interrupt());
    EXPECT_THAT(recorder.result.err, HasSubstr("sampler: BPF"));
    EXPECT_THAT(recorder.result.err, Not(HasSubstr("kallsyms")));
    expect_as_found(service);
}

} // namespace
