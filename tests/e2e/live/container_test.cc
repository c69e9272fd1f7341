// record on JVMs in namespaces of their own.
#include "e2e/live/service.h"

#include <filesystem>
#include <set>

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::IsEmpty;

namespace {

class Container : public JdkTest {};
PM_ON_JDKS(Container, 8);

TEST_P(Container, ServesAContainerThatIsGoneAndSavesAllThatItNeeds) {
    Service service(jdk, {.commands = {"first"}, .contained = true});
    Recorder recorder(
        {"-p", service.pid_text(), "-F", "999", "--threads", "--save", dir / "saved"});
    EXPECT_THAT(service.leftovers(), testing::UnorderedElementsAre("perf-1.map", "perf-1.journal"));
    Recorder::let_run(service.pid(), 0.3);
    service.process.wait();
    expect_whole_stacks(recorder.wait());

    fs::rename(dir / "saved", dir / "moved");
    EXPECT_EQ(run_ok({perfmap(), "resolve", "-i", dir / "moved", "--threads"}).out,
              read_file(recorder.dir / "out.folded"));
    for (const auto &entry : fs::recursive_directory_iterator(dir / "moved")) {
        EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none)
            << entry.path();
    }
}

TEST_P(Container, ServesAnotherUserInAUserNamespace) {
    Service service(jdk, {.commands = {"first"},
                          .wrapper = as_nobody() + Args{"unshare", "--map-root-user"},
                          .contained = true});
    expect_whole_stacks(record(service, {"--threads"}));
    expect_as_found(service);
}

TEST_F(RecordOnce, NamesAJdkThatWasReplacedUnderTheJvm) {
    Service service(jdk, {.commands = {"first"},
                          .contained = true,
                          .setup = "mkdir /up /work; mount -t overlay -o "
                                   "lowerdir=/jdk,upperdir=/up,workdir=/work overlay /jdk"});
    fs::remove("/proc/" + service.pid_text() + "/root/jdk/lib/server/libjvm.so");
    expect_whole_stacks(record(service, {"--threads"}));
}

TEST_F(RecordOnce, CoversAContainerThatTheCommandStarts) {
    require_root();
    std::string setup =
        "mkdir -p " + fs::path(agent()).parent_path().string() + "; cat <&3 >" + agent();
    run_ok({perfmap(),
            "record",
            "-F",
            "999",
            "-o",
            dir / "out.folded",
            "--",
            "sh",
            "-c",
            "exec \"$@\" 3<\"$0\"",
            agent(),
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "sh",
            source_path("tests/e2e/live/container.sh"),
            dir.path(),
            jdk.home,
            workload_classes(),
            setup,
            "/jdk/bin/java",
            "-cp",
            "/classes",
            "Spin",
            "400"});
    Folded profile(read_file(dir / "out.folded"));
    EXPECT_GT(profile.with("Spin.work").share("JavaCalls::call_helper"), 0.9) << profile;
}

TEST_F(RecordOnce, RootServesAnotherUserWhoCannotReadTheAgent) {
    Service service(jdk, {.commands = {"first"}, .wrapper = as_nobody(), .contained = true});
    for (int round = 0; round < 3; round++) {
        expect_whole_stacks(record(service, {"--threads"}));
        expect_as_found(service);
    }
    std::set<std::string> copies;
    for (const std::string &line : split(read_file("/proc/" + service.pid_text() + "/maps"))) {
        if (contains(line, "libperfmap")) {
            copies.insert(line.substr(line.find('/')));
        }
    }
    EXPECT_EQ(copies.size(), 1U);
}

TEST_F(RecordOnce, PlacesTheAgentElsewhereWhenTmpIsNoexec) {
    Service service(
        jdk,
        {.commands = {"first"}, .contained = true, .setup = "mount -t tmpfs -o noexec tmpfs /tmp"});
    expect_whole_stacks(record(service, {"--threads"}));
    EXPECT_THAT(service.leftovers("/var/tmp"), IsEmpty());
}

TEST_F(RecordOnce, NamesAReadOnlyTmp) {
    Service service(jdk, {.contained = true, .setup = "mount -t tmpfs -o ro tmpfs /tmp"});
    Result result = run({perfmap(), "record", "-p", service.pid_text(), "-o", dir / "out.html"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("needs a writable /tmp"));
    EXPECT_THAT(run({perfmap(), "doctor", service.pid_text()}).out, ContainsRegex("PROBLEM +/tmp"));
    service.tell("nothing");
}

// The container's /tmp is a link to a path that the host has too.
TEST_F(RecordOnce, FollowsAContainersLinksOnlyInsideIt) {
    std::string path = "/var/tmp/perfmap-test-XXXXXX";
    std::shared_ptr<char> host(g_mkdtemp(path.data()), [](char *made) { fs::remove_all(made); });
    write_file(path + "/perf-1.journal", "the host's");
    Service service(jdk, {.commands = {"first"},
                          .contained = true,
                          .setup = "rmdir /tmp; mkdir " + path + "; ln -s " + path + " /tmp"});
    expect_whole_stacks(record(service, {"--threads"}));
    EXPECT_THAT(service.leftovers(path), IsEmpty());
    EXPECT_THAT(files_in(path), testing::ElementsAre(path + "/perf-1.journal"));
    EXPECT_EQ(read_file(path + "/perf-1.journal"), "the host's");
}

} // namespace
