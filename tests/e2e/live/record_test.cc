// record and top on running JVMs and on commands.
#include "e2e/live/service.h"

#include <csignal>
#include <filesystem>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::IsEmpty;

namespace {

// Runs `command` on a terminal of its own.
Args on_terminal(const Args &command) {
    return {require_tool("script"), "-qefc", "exec " + shell_words(command), "/dev/null"};
}

class Record : public JdkTest {
    void SetUp() override {
        require_perf();
        JdkTest::SetUp();
    }
};
PM_ON_JDKS(Record, 8);

TEST_P(Record, ProfilesAJvmWithoutFlagsAndLeavesNoTrace) {
    Service service(jdk, {.commands = {"first"}});
    expect_whole_stacks(record(service, {"--threads"}));
    expect_as_found(service);

    service.tell("second");
    expect_whole_stacks(record(service, {"--threads"}), "LiveService.second");
    expect_as_found(service);
}

TEST_P(Record, CoversEveryJvmOfACommandAndKeepsWhatIsItsOwn) {
    std::string spin = shell_words(jdk.java({"Spin", "300"}));
    std::string script = "cat; echo \"$JAVA_TOOL_OPTIONS\"; echo grumble >&2; " + spin + "& " +
                         spin + "; wait; exit 7";
    Result result = run({perfmap(), "record", "-F", "999", "--pids", "-o", dir / "out.folded", "--",
                         "sh", "-c", script},
                        {.input = "typed\n", .env = {"JAVA_TOOL_OPTIONS=-XX:+UseSerialGC"}});
    EXPECT_EQ(result.status, 7) << result;
    EXPECT_EQ(result.out, "typed\n-XX:+UseSerialGC " + agentpath() + "\nready\nready\n");
    EXPECT_THAT(result.err, testing::StartsWith("grumble\n"));

    std::set<std::string> roots;
    for (const Stack &stack : Folded(read_file(dir / "out.folded")).with("Spin.work").stacks) {
        roots.insert(stack.frames[0]);
    }
    EXPECT_EQ(roots.size(), 2U);
    for (const std::string &root : roots) {
        pid_t pid = std::stoi(root.substr(root.find('-') + 1));
        EXPECT_FALSE(exists(journal_path(pid)) || exists(map_path(pid))) << root;
    }
}

TEST_P(Record, ShowsASleepOffCpuUnderItsCaller) {
    Service service(jdk, {.commands = {"nap=1"}});
    Recorder recorder({"-p", service.pid_text(), "--off-cpu", "--save", dir / "saved"});
    service.tell("nap=1000");
    Folded profile = recorder.interrupt();

    std::string out = service.process.out();
    double slept = std::stod(out.substr(out.rfind("slept ") + 6));
    Folded nap = profile.where([](const Stack &stack) {
        return stack.has_call("LiveService.nap", "Thread.sleep") && stack.has("LiveService.main");
    });
    // Waits are sampled, so each end may be off by a period or two.
    EXPECT_NEAR(nap.total(), slept, 0.05 * slept) << profile;
    // It made no context switch in the whole recording.
    EXPECT_GE(profile.with("LiveService.waitForEver").total(), 1e9) << profile;
    EXPECT_EQ(run_ok({perfmap(), "resolve", "-i", dir / "saved"}).out,
              read_file(recorder.dir / "out.folded"));
}

TEST_P(Record, TopFollowsNewCompilations) {
    Service service(jdk, {.commands = {"first"}});
    Process top({perfmap(), "top", "-p", service.pid_text(), "--every", "0.25"});
    auto leads = [&](const std::string &method) {
        std::string pattern =
            "METHOD\n *[5-9][0-9.]+% +[0-9.]+%  " + method + "|METHOD\n100.0% +100.0%  " + method;
        return wait_until([&] { return testing::Value(top.out(), ContainsRegex(pattern)); });
    };
    EXPECT_TRUE(leads("LiveService.first")) << top.out() << top.err();
    service.tell("second");
    EXPECT_TRUE(leads("LiveService.second")) << top.out() << top.err();
    EXPECT_THAT(top.out(), ContainsRegex(" 0.0% +[0-9.]+%  java.lang.Thread.run"));
    EXPECT_THAT(top.out(), Not(HasSubstr("\033")));
    top.signal(SIGTERM);
    EXPECT_EQ(top.wait().status, 0);
    expect_as_found(service);
}

class RecordRefusedAgent : public JdkTest {};
PM_ON_JDKS(RecordRefusedAgent, 17);

TEST_P(RecordRefusedAgent, FallsBackToTheJvmsOwnMap) {
    Service service(jdk,
                    {.flags = {"-XX:-EnableDynamicAgentLoading", "-XX:+PreserveFramePointer"}});
    Recorder recorder({"-p", service.pid_text(), "-F", "999", "--save", dir / "saved"});
    service.tell("first"); // compiled after the first map
    Recorder::let_run(service.pid(), 0.5);
    Folded profile = recorder.interrupt();
    EXPECT_GT(profile.share("LiveService."), 0.5) << profile;
    EXPECT_GT(profile.with("LiveService.").share("JavaCalls::call_helper"), 0.95) << profile;
    EXPECT_THAT(recorder.result.err, HasSubstr("Compiler.perfmap instead, which has no inlined"));
    EXPECT_GT(resolve(dir / "saved").share("LiveService."), 0.5);
    expect_as_found(service);
    EXPECT_THAT(run({perfmap(), "attach", service.pid_text()}).err,
                HasSubstr("-XX:+EnableDynamicAgentLoading"));
}

TEST_F(RecordOnce, WritesANewPageAfterItsDuration) {
    Service service(jdk, {.commands = {"first"}});
    Args command = {perfmap(), "record", "-p", service.pid_text(), "-d", "0.5"};
    Result first = run_ok(command, {.directory = dir.path()});
    Result second = run_ok(on_terminal(command), {.directory = dir.path()});
    ASSERT_EQ(files_in(dir.path()).size(), 2U);
    EXPECT_THAT(first.out, testing::MatchesRegex("perfmap-[0-9-]+\\.html\n"));
    EXPECT_THAT(read_file(dir / split(first.out)[0]), HasSubstr("<canvas"));
    EXPECT_THAT(first.err, Not(HasSubstr("recording:")));
    EXPECT_THAT(first.err, HasSubstr("perfmap: sampler: "));
    EXPECT_THAT(second.out, HasSubstr("recording: 0 of 0.5 s"));
}

TEST_F(RecordOnce, TakesSeveralJvmsAndOutlastsOne) {
    Service one(jdk, {.commands = {"first"}});
    Service other(jdk, {.flags = {agentpath()}, .commands = {"second"}});
    Recorder recorder(
        {"-p", one.pid_text() + "," + other.pid_text(), "-p", one.pid_text(), "--pids"});
    Recorder::let_run(one.pid(), 0.3);
    one.process.wait();
    Recorder::let_run(other.pid(), 0.3);
    Folded profile = recorder.interrupt();
    EXPECT_EQ(profile.with("LiveService.first").share("java-" + one.pid_text()), 1);
    EXPECT_EQ(profile.with("LiveService.second").share("java-" + other.pid_text()), 1);
    EXPECT_FALSE(exists(journal_path(one.pid())));
    EXPECT_TRUE(other.has_agent_thread());
    EXPECT_TRUE(exists(journal_path(other.pid())));
}

TEST_F(RecordOnce, LeavesTheAgentToTheLastOfTwoTools) {
    Service service(jdk, {.commands = {"first"}});
    Recorder early({"-p", service.pid_text()});
    Recorder late({"-p", service.pid_text(), "-F", "999", "--threads"});
    early.interrupt();
    service.tell("second");
    Recorder::let_run(service.pid(), 0.3);
    EXPECT_GT(late.interrupt().with("LiveService.second").total(), 100U);
    expect_as_found(service);
}

TEST_F(RecordOnce, NeedsNoAttachingWithTheAgentFromTheStart) {
    Service service(jdk,
                    {.flags = {agentpath(), "-XX:+DisableAttachMechanism"}, .commands = {"first"}});
    Folded profile = record(service, {"--call-graph", "fp"}).with("LiveService.first");
    // Frame pointers reach the root, but cannot name interpreted methods.
    EXPECT_GT(profile.with("[interpreted]").with("JavaCalls::call_helper").total(), 100U)
        << profile;
}

TEST_F(RecordOnce, MarksStacksThatOutgrowTheCopy) {
    Service service(jdk, {.commands = {"first"}});
    Recorder recorder({"-p", service.pid_text(), "--stack-size", "512"});
    Recorder::let_run(service.pid(), 0.3);
    Folded profile = recorder.interrupt();
    EXPECT_EQ(profile.with("LiveService.first").share("[truncated]"), 1) << profile;
    EXPECT_THAT(recorder.result.err, HasSubstr("--stack-size"));
    EXPECT_THAT(recorder.result.err, Not(HasSubstr("perfmap record")));
}

TEST_F(RecordOnce, WritesOneProfileForEachInterval) {
    Service service(jdk, {.commands = {"first"}});
    Result result = run_ok({perfmap(), "record", "-p", service.pid_text(), "-d", "2", "--every",
                            "0.5", "--off-cpu", "-o", dir / "shop.folded"});
    std::vector<std::string> files = split(result.out);
    EXPECT_EQ(files, files_in(dir.path()));
    ASSERT_GE(files.size(), 2U) << result;
    EXPECT_LE(files.size(), 4U) << result;
    // An interval ends when the tool gets to cut it. Together they cover all of the time, once.
    uint64_t waited = 0;
    for (const std::string &file : files) {
        EXPECT_THAT(file, ContainsRegex("/shop-[0-9]{8}-[0-9]{6}(_[0-9])?\\.folded$"));
        uint64_t part = Folded(read_file(file)).with("LiveService.waitForEver").total();
        EXPECT_GT(part, 0U) << file;
        waited += part;
    }
    EXPECT_GE(waited, 1.96e9);
    EXPECT_LE(waited, result.wall * 1e9);
}

TEST_F(RecordOnce, PushesEachIntervalAndWritesNoFile) {
    TempDir received;
    Process collector({require_tool("node"), source_path("tests/e2e/outputs/collector.mjs"),
                       received.path(), "accept"});
    collector.wait_for("\n");
    std::string url = split(collector.out())[0];
    Service service(jdk, {.commands = {"first"}});
    Process recorder({perfmap(), "record", "-p", service.pid_text(), "--every", "0.3", "--push",
                      "http://user:hunter2@" + url.substr(strlen("http://"))},
                     {.env = {"no_proxy=*"}, .directory = dir.path()});
    ASSERT_TRUE(wait_until([&] { return files_in(received.path()).size() >= 3; }));
    recorder.signal(SIGTERM);
    Result result = recorder.wait();
    EXPECT_EQ(result.status, 0) << result;
    std::string bodies;
    for (const std::string &body : files_in(received.path())) {
        bodies += read_file(body);
    }
    EXPECT_TRUE(contains(bodies, "LiveService.first"));
    EXPECT_FALSE(contains(bodies + result.err, "hunter2"));
    EXPECT_THAT(result.err, ContainsRegex("profiles pushed: [1-9][0-9]*, dropped: 0"));
    EXPECT_THAT(files_in(dir.path()), IsEmpty());
    expect_as_found(service);
}

TEST_F(RecordOnce, EndsASeriesWhoseReaderHasGone) {
    Service service(jdk, {.commands = {"first"}});
    Result result = run_ok(
        {"sh", "-c",
         shell_words({perfmap(), "record", "-p", service.pid_text(), "--every", "0.2", "-o", "-"}) +
             "| head -c 4"});
    EXPECT_EQ(result.out, "java");
    expect_as_found(service);
}

TEST_F(RecordOnce, LeavesNoFilesOfJvmsThatEndAtOnce) {
    Result result =
        run_ok({perfmap(), "record", "-o", dir / "out.folded", "--", "sh", "-c",
                "for i in 1 2 3 4 5; do \"$0\" -version & echo $!; wait; done", jdk.tool("java")});
    ASSERT_EQ(split(result.out).size(), 5U);
    for (const std::string &pid : split(result.out)) {
        EXPECT_FALSE(exists(journal_path(std::stoi(pid))) || exists(map_path(std::stoi(pid))));
    }
}

TEST_F(RecordOnce, FollowsAndSavesAJournalThatIsRenewed) {
    Process jvm(jdk.java({agentpath("journal_limit=4"), "-Xbatch", "Turmoil", "0", "ballast"}));
    jvm.wait_for("round-");
    Recorder recorder({"-p", jvm.pid_text(), "-F", "999", "--save", dir / "saved"});
    std::set<ino_t> generations; // record holds them open, so their numbers are not reused
    ASSERT_TRUE(wait_until([&] {
        struct stat journal {};
        if (stat(journal_path(jvm.pid()).c_str(), &journal) == 0) {
            generations.insert(journal.st_ino);
        }
        return generations.size() > 2;
    }));
    Folded profile = recorder.interrupt();
    EXPECT_LT(profile.share("[unknown]"), 0.02) << recorder.result;
    EXPECT_THAT(recorder.result.err, Not(HasSubstr("older than the history")));
    Result saved = run_ok({perfmap(), "resolve", "-i", dir / "saved"});
    EXPECT_LT(Folded(saved.out).share("[unknown]"), 0.02) << saved.err;
    EXPECT_THAT(saved.err, Not(HasSubstr("older than the history")));
}

TEST_F(RecordOnce, CopesWithThousandsOfThreads) {
    Service service(jdk, {.commands = {"threads=4000", "first"}});
    Process recorder({perfmap(), "record", "-p", service.pid_text(), "--threads", "--every", "0.5",
                      "-o", "-", "--save", dir / "saved"});
    recorder.wait_for("LiveService.first");
    recorder.signal(SIGINT);
    Result result = recorder.wait();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, Not(HasSubstr("damaged")));
    expect_whole_stacks(Folded(result.out));
    EXPECT_EQ(resolve(dir / "saved").total(), Folded(result.out).total());
}

TEST_F(RecordOnce, StartsAmongThreadsThatComeAndGo) {
    Service service(jdk, {.commands = {"churn", "first"}});
    expect_whole_stacks(record(service, {"--threads"}));
}

TEST_F(RecordOnce, PassesOnCtrlCAndStillWritesTheCommandsProfile) {
    Process terminal(on_terminal(Args{perfmap(), "record", "-o", dir / "out.folded", "--"} +
                                 jdk.java({"Spin", "600000"})));
    terminal.wait_for("ready");
    Recorder::let_run(terminal.descendants().at(1), 0.3);
    terminal.write("\003");
    terminal.wait_for("sampler: ");
    EXPECT_EQ(terminal.wait().status, 128 + SIGINT);
    EXPECT_GT(Folded(read_file(dir / "out.folded")).share("Spin.work"), 0.2);
}

TEST_F(RecordOnce, LetsTheCommandRunOnAfterTheDurationAndPassesOnSignals) {
    Process recorder(Args{perfmap(), "record", "-d", "0.3", "-o", dir / "out.folded", "--"} +
                     jdk.java({"LiveService"}));
    recorder.wait_for("sampler: ");
    recorder.write("nothing\n");
    recorder.wait_for("done nothing");
    pid_t jvm = recorder.descendants().front();
    recorder.signal(SIGTERM);
    ASSERT_TRUE(wait_until([&] { return !recorder.running(); }));
    EXPECT_EQ(recorder.wait().status, 128 + SIGTERM);
    EXPECT_FALSE(exists(journal_path(jvm)));
}

TEST_F(RecordOnce, DetachesFromAJvmThatOutlivesTheCommand) {
    Process recorder(
        {perfmap(), "record", "-o", dir / "out.folded", "--", "sh", "-c",
         shell_words(jdk.java({"BusyThreads", "1", "600000"})) + "& echo \"$! started\"; cat"});
    recorder.wait_for("started");
    pid_t jvm = std::stoi(recorder.out());
    ASSERT_TRUE(wait_until([&] { return exists(journal_path(jvm)); }));
    Recorder::let_run(jvm, 0.2);
    recorder.close_input();
    ASSERT_TRUE(wait_until([&] { return !recorder.running(); }));
    EXPECT_FALSE(exists(journal_path(jvm)));
    EXPECT_THAT(run_ok({perfmap(), "detach", std::to_string(jvm)}).err, HasSubstr("no agent runs"));
}

TEST_F(RecordOnce, WorksFromAFolderWithAnAwkwardName) {
    std::string folder = dir / "my \"new\" tool's";
    fs::create_directory(folder);
    fs::copy(perfmap(), folder);
    fs::copy(agent(), folder);
    run_ok(Args{folder + "/perfmap", "record", "-o", dir / "out.folded", "--"} +
           jdk.java({"Spin", "500"}));
    EXPECT_GT(Folded(read_file(dir / "out.folded")).with("Spin.work").total(), 0U);
}

TEST_F(RecordOnce, ListsTheJvmsWithoutATarget) {
    Service service(jdk, {.commands = {"\033[2J"}});
    Result result = run_ok({perfmap(), "record"});
    EXPECT_THAT(result.out, ContainsRegex(service.pid_text() + " .* " +
                                          std::to_string(jdk.version) + ".* LiveService \\?\\[2J"));
    EXPECT_EQ(run({perfmap(), "record", "-d", "1"}).status, 2);
}

TEST_F(RecordOnce, TopDrawsOnATerminalUntilQ) {
    Service service(jdk, {.commands = {"first"}});
    Process terminal(on_terminal({perfmap(), "top", "-p", service.pid_text(), "--every", "0.25"}));
    terminal.wait_for("LiveService.first");
    terminal.write("t");
    EXPECT_TRUE(wait_until(
        [&] { return testing::Value(terminal.out(), ContainsRegex("METHOD\r\n  0.0% ")); }));
    terminal.write("q");
    ASSERT_TRUE(wait_until([&] { return !terminal.running(); }));
    EXPECT_EQ(terminal.wait().status, 0);
    expect_as_found(service);
}

TEST_F(RecordOnce, RefusesBadRequestsBeforeItTouchesTheJvm) {
    Service service(jdk);
    dir.write("used/file", "precious");
    const std::vector<std::tuple<Args, int, std::string>> cases = {
        {{"-d", "0"}, 2, "-d needs a time"},
        {{"-d", "1,5"}, 2, "not '1,5'"},
        {{"--every", "nan"}, 2, "--every needs a time"},
        {{"-F", "0"}, 2, "-F needs a whole number"},
        {{"-F", "99", "-c", "1"}, 2, "either -F or -c"},
        {{"-e", "alloc", "-F", "99"}, 2, "-F is for cpu"},
        {{"-e", "alloc,page-faults", "-c", "1m"}, 2, "-c cannot be both"},
        {{"-c", "1t"}, 2, "-c needs a whole number"},
        {{"-e", ""}, 2, "-e needs the name"},
        {{"--event", "page-faults"}, 2, "give -e page-faults"},
        {{"-e", "alloc", "--no-attach"}, 2, "--no-attach rules out"},
        {{"--recompile", "--no-attach"}, 2, "--no-attach rules out"},
        {{"--slower-than", "5ms"}, 2, "needs --during"},
        {{"--during", "A.b", "--slower-than", "5"}, 2, "--slower-than needs"},
        {{"--push", "gopher://127.0.0.1:1"}, 2, "--push"},
        {{"--cgroup", dir.path()}, 2, "either -p"},
        {{"--call-graph", "lbr"}, 2, "dwarf or fp"},
        {{"--call-graph", "fp", "--stack-size", "8192"}, 2, "needs --call-graph dwarf"},
        {{"--stack-size", "100000000"}, 2, "--stack-size"},
        {{"--symfs", "/"}, 2, "are for 'perfmap resolve'"},
        {{"java"}, 2, "a command after --"},
        {{"--", "true"}, 2, "either -p"},
        {{"-o", dir / "missing/out.html"}, 1, "missing"},
        {{"--save", dir / "used"}, 1, "it exists"},
    };
    for (const auto &[options, status, message] : cases) {
        Result result = run(Args{perfmap(), "record", "-p", service.pid_text()} + options,
                            {.directory = dir.path()});
        EXPECT_EQ(result.status, status) << result;
        EXPECT_THAT(result.err, HasSubstr(message));
    }
    EXPECT_THAT(read_file("/proc/" + service.pid_text() + "/maps"), Not(HasSubstr("libperfmap")));
}

TEST_F(RecordOnce, CleansUpAfterAFailure) {
    Service service(jdk);
    Result result = run(
        {perfmap(), "record", "-p", service.pid_text(), "-e", "no-such-event", "--save", "saved"},
        {.directory = dir.path()});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("no-such-event"));
    expect_as_found(service);

    result = run({perfmap(), "record", "-e", "no-such-event", "--", "touch", "ran"},
                 {.directory = dir.path()});
    EXPECT_EQ(result.status, 1);
    result = run({perfmap(), "record", "--", "no-such-program"}, {.directory = dir.path()});
    EXPECT_EQ(result.status, 127);
    EXPECT_THAT(result.err, HasSubstr("cannot run no-such-program"));
    EXPECT_THAT(files_in(dir.path()), IsEmpty());
}

TEST_F(RecordOnce, DoesNotHaveTheJvmWriteItsMapToALinkOrFifo) {
    Service service(jdk, {.flags = {"-XX:-EnableDynamicAgentLoading"}});
    Args command = {perfmap(), "record", "-p", service.pid_text(), "-o", dir / "out.html"};
    std::string map = map_path(service.pid());
    fs::create_symlink(dir.write("precious", "intact"), map);
    EXPECT_THAT(run(command).err, HasSubstr("is a symbolic link"));
    EXPECT_EQ(read_file(dir / "precious"), "intact");
    fs::remove(map);
    ASSERT_EQ(mkfifo(map.c_str(), 0600), 0);
    EXPECT_THAT(run(command).err, HasSubstr("is not a regular file"));
}

TEST_F(RecordOnce, CountsPageFaults) {
    Service service(jdk, {.commands = {"touch=1"}});
    if (contains(read_file("/sys/kernel/mm/transparent_hugepage/enabled"), "[always]")) {
        skip("with huge pages, the number of faults is not known");
    }
    Recorder recorder({"-p", service.pid_text(), "-e", "page-faults", "-c", "100"});
    service.tell("touch=20000");
    Folded profile = recorder.interrupt();
    EXPECT_NEAR(profile.with("LiveService.touchPages").total(), 200, 5) << profile;
}

TEST_F(RecordOnce, CountsContextSwitches) {
    Service service(jdk, {.commands = {"nap=1"}});
    Recorder recorder({"-p", service.pid_text(), "-e", "context-switches", "-c", "1"});
    for (int i = 0; i < 10; i++) {
        service.tell("nap=20");
    }
    Folded profile = recorder.interrupt().with("LiveService.nap").with("futex_wait");
    // A busy machine also preempts the thread on its way in or out.
    EXPECT_GE(profile.with("Thread.sleep").total(), 10U) << profile;
    EXPECT_LT(profile.with("Thread.sleep").total(), 20U) << profile;
}

// perf finds tracepoints in tracefs, which is mounted for that one command.
Args with_tracefs() {
    require_root();
    if (!contains(read_file("/proc/filesystems"), "tracefs")) {
        skip("this kernel has no tracefs");
    }
    return {"unshare",
            "--mount",
            "sh",
            "-c",
            "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; "
            "exec \"$@\"",
            "sh"};
}

void expect_every_yield(Service &service, const std::string &event) {
    Recorder recorder({"-p", service.pid_text(), "-e", event}, with_tracefs());
    service.tell("yield=200");
    Folded profile = recorder.interrupt();
    EXPECT_EQ(profile.with("LiveService.giveWay").with("Thread.yield").total(), 200U) << profile;
    EXPECT_THAT(recorder.result.err, HasSubstr(event));
}

TEST_F(RecordOnce, CountsEveryHitOfATracepoint) {
    if (run(with_tracefs() + Args{"test", "-d", "/sys/kernel/tracing/events/syscalls"}).status !=
        0) {
        skip("this kernel has no tracepoints for system calls");
    }
    Service service(jdk);
    expect_every_yield(service, "syscalls:sys_enter_sched_yield");
}

TEST_F(RecordOnce, CountsEveryHitOfAUprobe) {
    if (run(with_tracefs() + Args{"test", "-f", "/sys/kernel/tracing/uprobe_events"}).status != 0) {
        skip("this kernel has no uprobes");
    }
    Service service(jdk);
    std::string event = "perfmap_test:yield_" + service.pid_text();
    Args probe = with_tracefs() + Args{"perf", "--buildid-dir", dir.path(), "probe"};
    run_ok(probe + Args{"-x", jdk.home + "/lib/server/libjvm.so", "--add", event + "=JVM_Yield"});
    std::shared_ptr<void> removal(nullptr, [&](void *) { run(probe + Args{"--del", event}); });
    expect_every_yield(service, event);
}

} // namespace
