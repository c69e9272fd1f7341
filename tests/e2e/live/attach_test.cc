// attach, detach and doctor: the ordinary case, and every target that must not come to harm.
#include "e2e/live/service.h"

#include <csignal>
#include <filesystem>
#include <list>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fs = std::filesystem;
using testing::IsEmpty;

namespace {

Result tool(const Args &arguments) {
    return run(Args{perfmap()} + arguments);
}

void expect_failure(const Result &result, const std::string &message, int status = 1) {
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err + result.out, HasSubstr(message));
}

void expect_attaches(Service &service) {
    Result result = tool({"attach", service.pid_text()});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(wait_until([&] { return service.has_agent_thread(); }));
}

void expect_undisturbed(Service &service) {
    service.tell("nothing");
    EXPECT_THAT(service.process.out(), Not(HasSubstr("Full thread dump")));
}

std::string socket_path(const Service &service) {
    return "/tmp/.java_pid" + service.pid_text();
}

Jdk public_jdk() {
    Jdk jdk = default_jdk();
    if (run(as_nobody() + Args{jdk.tool("java"), "-version"}).status != 0) {
        skip("other users cannot run " + jdk.home);
    }
    return jdk;
}

// The flags with which any user finds LiveService.
Args public_classes(const TempDir &classes) {
    fs::permissions(classes.path(), fs::perms::others_exec, fs::perm_options::add);
    fs::copy(workload_classes() + "/LiveService.class", classes.path());
    return {"-cp", classes.path()};
}

class Attach : public JdkTest {};
PM_ON_JDKS(Attach, 8);

TEST_P(Attach, FollowsTheJvmUntilDetach) {
    Service service(jdk);
    std::string pid = service.pid_text();
    std::string map = map_path(service.pid());
    EXPECT_THAT(run_ok({perfmap(), "detach", pid}).err, HasSubstr("no agent runs"));
    EXPECT_FALSE(exists(socket_path(service)));

    expect_attaches(service);
    EXPECT_THAT(read_file(map), HasSubstr("Interpreter"));
    EXPECT_THAT(run_ok({perfmap(), "attach", pid}).err, HasSubstr("already runs"));
    service.tell("first");
    EXPECT_TRUE(wait_until([&] { return contains(read_file(map), "LiveService;::first"); }));

    EXPECT_THAT(run_ok({perfmap(), "detach", pid}).err, HasSubstr("detached"));
    std::string journal = read_file(journal_path(service.pid()));
    service.tell("second");
    Recorder::let_run(service.pid(), 0.2);
    EXPECT_EQ(read_file(journal_path(service.pid())), journal);
    EXPECT_THAT(read_file(map), Not(HasSubstr("::second")));
    EXPECT_TRUE(wait_until([&] { return !service.has_agent_thread(); }));
    EXPECT_THAT(run_ok({perfmap(), "detach", pid}).err, HasSubstr("no agent runs"));
    expect_undisturbed(service);
}

TEST_P(Attach, IsHarmlessWithTheAgentFromTheStart) {
    Service service(jdk, {.flags = {agentpath()}});
    EXPECT_THAT(run_ok({perfmap(), "attach", service.pid_text()}).err, HasSubstr("already runs"));
    expect_undisturbed(service);
}

TEST_P(Attach, WaitsForAJvmThatIsStarting) {
    for (const char *counters : {"-XX:+UsePerfData", "-XX:-UsePerfData"}) {
        Process java(jdk.java({counters, "LiveService"}));
        Result result = tool({"attach", java.pid_text()});
        EXPECT_EQ(result.status, 0) << result;
        java.write("nothing\n");
        java.wait_for("done nothing");
        EXPECT_THAT(java.out(), Not(HasSubstr("Full thread dump")));
    }
}

TEST_P(Attach, UsesTheSocketOfXrsAndNeverItsSignal) {
    Service service(jdk, {.flags = {"-Xrs"}});
    ASSERT_TRUE(wait_until([&] { return exists(socket_path(service)); }));
    expect_attaches(service);
    fs::remove(socket_path(service));
    expect_failure(tool({"detach", service.pid_text()}), "-Xrs");
    expect_undisturbed(service);
}

TEST_P(Attach, NamesDisabledAttaching) {
    for (const char *counters : {"-XX:+UsePerfData", "-XX:-UsePerfData"}) {
        Service service(jdk, {.flags = {counters, "-XX:+DisableAttachMechanism"}});
        Result result = tool({"attach", service.pid_text()});
        expect_failure(result, "-XX:+DisableAttachMechanism");
        EXPECT_THAT(result.err, HasSubstr("-agentpath"));
        expect_undisturbed(service);
    }
}

TEST_P(Attach, SurvivesADeletedSocket) {
    Service service(jdk);
    expect_attaches(service);
    fs::remove(socket_path(service));
    Result result = tool({"detach", service.pid_text()});
    if (jdk.version > 8 || result.status == 0) { // only later builds of 8 listen anew
        EXPECT_THAT(result.err, HasSubstr("detached"));
    } else {
        expect_failure(result, "socket in /tmp is gone");
    }
    service.tell("nothing");
    EXPECT_FALSE(exists("/tmp/.attach_pid" + service.pid_text()));
}

TEST_P(Attach, OtherToolsCanLoadTheAgent) {
    Service service(jdk);
    run_ok({require_tool("jattach"), service.pid_text(), "load", agent(), "true"});
    EXPECT_THAT(run_ok({perfmap(), "detach", service.pid_text()}).err, HasSubstr("detached"));
    if (jdk.version > 8) {
        run_ok({jdk.tool("jcmd"), service.pid_text(), "JVMTI.agent_load", agent()});
        EXPECT_THAT(run_ok({perfmap(), "detach", service.pid_text()}).err, HasSubstr("detached"));
    }
}

TEST(AttachReaches, AJvmThatDoesNotNameItsThreads) {
    for (const char *counters : {"-XX:+UsePerfData", "-XX:-UsePerfData"}) {
        Service service(require_jdk(8), {.flags = {counters}});
        service.tell("unname");
        expect_attaches(service);
        expect_undisturbed(service);
    }
}

// JDK 26 shortens that name in a new way, and a later one may choose another.
TEST(AttachReaches, AJvmWhoseSignalThreadHasAnotherName) {
    for (const char *name : {"Signal ..atcher", "anything"}) {
        for (const char *counters : {"-XX:+UsePerfData", "-XX:-UsePerfData"}) {
            Service service(default_jdk(), {.flags = {counters}});
            service.tell(std::string("dispatcher ") + name);
            expect_attaches(service);
            expect_undisturbed(service);
        }
    }
}

// No JDK of the tests knows the option yet, so the test moves the socket.
TEST(AttachReaches, ASocketInAltTempDir) {
    TempDir other;
    Service service(default_jdk(), {.flags = {"-XX:+IgnoreUnrecognizedVMOptions",
                                              "-XX:AltTempDir=" + other.path()}});
    expect_attaches(service);
    std::string moved = other / (".java_pid" + service.pid_text());
    fs::rename(socket_path(service), moved);
    EXPECT_THAT(run_ok({perfmap(), "detach", service.pid_text()}).err, HasSubstr("detached"));
    EXPECT_FALSE(exists(socket_path(service)));
    EXPECT_THAT(files_in(other.path()), testing::ElementsAre(moved));
    expect_undisturbed(service);
}

TEST(AttachReaches, OneJvmFromManyToolsAtOnce) {
    Service service(default_jdk());
    std::list<Process> tools;
    for (int i = 0; i < 8; i++) {
        tools.emplace_back(Args{perfmap(), "attach", service.pid_text()});
    }
    for (Process &each : tools) {
        EXPECT_EQ(each.wait().status, 0) << each.err();
    }
    expect_undisturbed(service);
}

TEST(AttachReaches, AnotherUsersJvmWithThatUsersRights) {
    TempDir classes;
    Service service(public_jdk(), {.flags = public_classes(classes), .wrapper = as_nobody()});
    TempDir closed;
    fs::copy(perfmap(), closed.path());
    fs::copy(agent(), closed.path());
    run_ok({closed / "perfmap", "attach", service.pid_text()});
    struct stat journal {};
    ASSERT_EQ(stat(journal_path(service.pid()).c_str(), &journal), 0);
    EXPECT_EQ(journal.st_uid, 65534U);
    EXPECT_THAT(read_file("/proc/" + service.pid_text() + "/maps"),
                testing::ContainsRegex("/tmp/libperfmap-copy-.*\\(deleted\\)"));
}

TEST(AttachRefuses, AProcessThatIsNoJvm) {
    TempDir dir;
    fs::copy(require_tool("cat"), dir / "cat\033[2J");
    Process cat({dir / "cat\033[2J"});
    Result result = tool({"attach", cat.pid_text()});
    expect_failure(result, "is not a JVM");
    EXPECT_THAT(result.err, Not(HasSubstr("\033")));
    EXPECT_EQ(cat.wait().status, 0);
    expect_failure(tool({"attach", cat.pid_text()}), "there is no process");
}

TEST(AttachRefuses, AJvmThatDoesNotFinishStarting) {
    TempDir dir;
    Process java(default_jdk().java({"-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup",
                                     "-XX:PauseAtStartupFile=" + dir / "paused", "LiveService"}));
    ASSERT_TRUE(wait_until([&] { return exists(dir / "paused"); }));
    expect_failure(tool({"attach", java.pid_text()}), "still starting");
    fs::remove(dir / "paused");
    java.wait_for("ready");
}

TEST(AttachRefuses, AStoppedProcess) {
    Service service(default_jdk());
    service.process.signal(SIGSTOP);
    std::string status = "/proc/" + service.pid_text() + "/status";
    ASSERT_TRUE(wait_until([&] { return contains(read_file(status), "(stopped)"); }));
    expect_failure(tool({"attach", service.pid_text()}), "kill -CONT " + service.pid_text());
    service.process.signal(SIGCONT);
    expect_undisturbed(service);
}

TEST(AttachRefuses, AFrozenJvmWithoutASignal) {
    Cgroup cgroup;
    Service service(default_jdk(), {.outside = cgroup.enter()});
    write_file(cgroup.path() + "/cgroup.freeze", "1");
    ASSERT_TRUE(wait_until(
        [&] { return contains(read_file(cgroup.path() + "/cgroup.events"), "frozen 1"); }));
    expect_failure(tool({"attach", service.pid_text()}), "is frozen; resume its container");
    write_file(cgroup.path() + "/cgroup.freeze", "0");
    expect_undisturbed(service);
    EXPECT_FALSE(exists(socket_path(service)));
}

// Only the thread that acts on signals is stalled, so the JVM looks sound.
TEST(AttachRefuses, AStalledJvmThatPrintsNoThreadDumpLater) {
    Service service(default_jdk());
    pid_t dispatcher = 0;
    for (const auto &task : fs::directory_iterator("/proc/" + service.pid_text() + "/task")) {
        g_autofree char *name = nullptr;
        if (g_file_get_contents((task.path() / "comm").c_str(), &name, nullptr, nullptr) != 0 &&
            contains(name, "Signal ")) {
            dispatcher = std::stoi(task.path().filename());
        }
    }
    if (ptrace(PTRACE_SEIZE, dispatcher, 0, 0) != 0) {
        skip("this process may not trace its children");
    }
    ptrace(PTRACE_INTERRUPT, dispatcher, 0, 0);
    ASSERT_EQ(waitpid(dispatcher, nullptr, __WALL), dispatcher);
    for (int attempt = 0; attempt < 2; attempt++) {
        expect_failure(tool({"attach", service.pid_text()}), "does not answer");
    }
    ASSERT_EQ(ptrace(PTRACE_DETACH, dispatcher, 0, 0), 0);
    EXPECT_TRUE(wait_until([&] {
        return exists(socket_path(service)) || contains(service.process.out(), "Full thread dump");
    }));
    expect_attaches(service); // a second signal would have been acted on by its end
    expect_undisturbed(service);
    fs::remove("/tmp/.attach_pid" + service.pid_text());
}

TEST(AttachDistrusts, ATriggerThatIsOlderThanTheJvm) {
    Service service(default_jdk());
    std::string trigger = "/tmp/.attach_pid" + service.pid_text();
    write_file(trigger, "");
    fs::last_write_time(trigger, fs::last_write_time(trigger) - std::chrono::hours(1));
    expect_attaches(service);
    EXPECT_FALSE(exists(trigger));
}

TEST(AttachRefuses, AnotherUsersJvm) {
    Service service(default_jdk());
    TempDir dir;
    Result result = run(as_nobody() + Args{install_for_all(dir), "attach", service.pid_text()});
    expect_failure(result, "no permission");
    EXPECT_THAT(result.err, HasSubstr("as root"));
    expect_undisturbed(service);
}

// The container belongs to user 65534, who is root in it. Its JVM runs as the host's 200001.
TEST(AttachRefuses, ARootlessContainersOtherUserWithoutASignalAndWithARemedy) {
    Jdk jdk = public_jdk();
    Process container(as_nobody() + Args{"unshare", "--user", "sh", "-c", "echo made; read line"});
    if (!wait_until([&] { return !container.running() || contains(container.out(), "made"); }) ||
        !container.running()) {
        skip("ordinary users cannot make user namespaces here");
    }
    for (const char *map : {"/uid_map", "/gid_map"}) {
        write_file("/proc/" + container.pid_text() + map, "0 65534 1\n1 200001 1\n");
    }
    TempDir classes;
    Args inner_user = {"nsenter",    "--user",    "--target", container.pid_text(),
                       "--setuid=1", "--setgid=1"};
    Service service(jdk, {.flags = public_classes(classes), .wrapper = inner_user});
    TempDir dir;
    Args attach = {install_for_all(dir), "attach", service.pid_text()};
    expect_failure(run(as_nobody() + attach), "nsenter --user --target " + service.pid_text());
    expect_undisturbed(service);
    EXPECT_FALSE(exists(socket_path(service)));

    run_ok(as_nobody() + Args{"nsenter", "--user", "--target", service.pid_text()} + attach);
    EXPECT_TRUE(wait_until([&] { return service.has_agent_thread(); }));
    expect_undisturbed(service);
}

TEST(AttachRefuses, ItsOwnersJvmThatHasCapabilities) {
    TempDir classes;
    Args capable =
        as_nobody() + Args{"--inh-caps=+net_bind_service", "--ambient-caps=+net_bind_service"};
    Service service(public_jdk(), {.flags = public_classes(classes), .wrapper = capable});
    TempDir dir;
    Result result = run(as_nobody() + Args{install_for_all(dir), "attach", service.pid_text()});
    expect_failure(result, "it is yours, but it has capabilities");
    EXPECT_THAT(result.err, HasSubstr("as root"));
}

// With root's groups, the library would seem readable, and the JVM would fail to load it.
TEST(AttachDistrusts, TheToolsOwnGroups) {
    TempDir classes;
    Service service(public_jdk(), {.flags = public_classes(classes), .wrapper = as_nobody()});
    TempDir dir;
    std::string installed = install_for_all(dir);
    ASSERT_EQ(chown(dir.path().c_str(), 0, 4711), 0);
    fs::permissions(dir.path(), fs::perms::owner_all | fs::perms::group_exec);
    run_ok({"setpriv", "--groups=4711", installed, "attach", service.pid_text()});
}

TEST(AttachRefuses, WrongUsage) {
    Service service(default_jdk());
    expect_failure(tool({"attach"}), "a process id is needed", 2);
    expect_failure(tool({"attach", "java"}), "'java' is not a process id", 2);
    expect_failure(tool({"detach", "1", "2"}), "unexpected argument '2'", 2);
    expect_failure(tool({"attach", service.pid_text(), std::string(2000, 'x')}), "1024 bytes", 2);
    expect_failure(tool({"attach", service.pid_text(), "nonsense"}), "refused an option", 2);
    EXPECT_THAT(service.process.err(), HasSubstr("nonsense"));
    EXPECT_FALSE(service.has_agent_thread());
}

TEST(AttachDistrusts, LinksInPlaceOfTheTriggerAndTheSocket) {
    Service service(default_jdk());
    TempDir dir;
    std::string precious = dir.write("precious", "intact");
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    sockaddr_un address{.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, (dir / "socket").c_str(), sizeof address.sun_path);
    ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr *>(&address), sizeof address), 0);
    ASSERT_EQ(listen(listener, 1), 0);
    fs::create_symlink(dir / "socket", socket_path(service));
    fs::create_symlink(precious, "/tmp/.attach_pid" + service.pid_text());

    expect_attaches(service);
    EXPECT_EQ(read_file(precious), "intact");
    EXPECT_EQ(accept(listener, nullptr, nullptr), -1);
    close(listener);
}

TEST(AttachFinds, TheAgentOfAnyPrefix) {
    Service service(default_jdk());
    TempDir prefix;
    fs::create_directory(prefix / "bin");
    fs::copy(perfmap(), prefix / "bin");
    Args attach = {prefix / "bin/perfmap", "attach", service.pid_text()};
    expect_failure(run(attach), "the agent is missing");

    fs::path folder = fs::path(prefix / "bin/" PM_LIBDIR_FROM_BINDIR).lexically_normal();
    fs::create_directories(folder);
    fs::copy(agent(), folder);
    run_ok(attach);
    EXPECT_THAT(read_file("/proc/" + service.pid_text() + "/maps"), HasSubstr(prefix.path()));
}

TEST(Doctor, PassesASoundJvmWithoutTouchingIt) {
    require_perf();
    Service service(default_jdk());
    Result result = run_ok({perfmap(), "doctor", service.pid_text()});
    EXPECT_THAT(result.out, testing::ContainsRegex("(ok|note) +sampler +(BPF|perf rings)"));
    EXPECT_THAT(result.out,
                testing::ContainsRegex("ok +JVM +Java " + std::to_string(default_jdk().version)));
    EXPECT_THAT(result.out, testing::ContainsRegex("note +frame pointers +off"));
    EXPECT_FALSE(exists(socket_path(service)));
    EXPECT_THAT(service.leftovers(), IsEmpty());

    Service prepared(default_jdk(), {.flags = {agentpath()}});
    EXPECT_THAT(run_ok({perfmap(), "doctor", prepared.pid_text()}).out,
                testing::ContainsRegex("ok +frame pointers +on"));
}

TEST(Doctor, GivesTheFixForEachProblem) {
    EXPECT_THAT(run_ok(without_perf() + Args{perfmap(), "doctor"}).out,
                testing::ContainsRegex("ok +perf +not installed"));

    TempDir dir;
    Service closed(default_jdk(),
                   {.flags = {"@" + dir.write("flags", "-XX:+DisableAttachMechanism")}});
    expect_failure(tool({"doctor", closed.pid_text()}), "fix: restart it with -agentpath");

    Service refusing(default_jdk(), {.flags = {"-XX:-EnableDynamicAgentLoading"}});
    EXPECT_THAT(tool({"doctor", refusing.pid_text()}).out,
                HasSubstr("-XX:+EnableDynamicAgentLoading"));
}

TEST(Doctor, TellsAnOrdinaryUserWhatTheKernelWithholds) {
    if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) < 2) {
        skip("this kernel lets every user sample it");
    }
    TempDir dir;
    EXPECT_THAT(run(as_nobody() + Args{install_for_all(dir), "doctor"}).out,
                testing::ContainsRegex("fix: .*(perf_event_paranoid=1|as root)"));
}

} // namespace
