// record and top on more than the JVMs that the user names: descendants, and cgroups.
#include "e2e/live/service.h"

#include <csignal>

using testing::ContainsRegex;

namespace {

const std::string CONTAINER_ID(64, 'c');
const std::string POD = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0";

// A native program that stays busy in libc and the kernel.
Args native_program() {
    return {require_tool("dd"), "if=/dev/zero", "of=/dev/null", "bs=1"};
}

Folded of_process(const Folded &profile, const std::string &name, pid_t pid) {
    return profile.where(
        [&](const Stack &stack) { return stack.frames[0] == name + "-" + std::to_string(pid); });
}

bool has_loaded_agent(const Service &service) {
    return contains(read_file("/proc/" + service.pid_text() + "/maps"), "libperfmap");
}

class Scope : public RecordOnce {};

TEST_F(Scope, AnyProcessComesWithItsRunningDescendants) {
    Service service(
        jdk,
        {.commands = {"first"},
         .wrapper = {"sh", "-c",
                     "exec 3<&0; \"$@\" <&3 & " + shell_words(native_program()) + "& wait", "sh"}});
    Recorder recorder({"-p", service.process.pid_text(), "-F", "999", "--threads"});
    Recorder::let_run(service.pid(), 0.3);
    Folded profile = recorder.interrupt();
    expect_whole_stacks(profile);
    EXPECT_GT(profile.with("[dd]").share("__libc_start_main"), 0.95) << profile;
    expect_as_found(service);
}

TEST_F(Scope, ACgroupGivesAllOfItsProcessesAndNoOther) {
    Cgroup cgroup;
    Service outsider(jdk, {.commands = {"second"}});
    Service contained(require_jdk(8),
                      {.commands = {"first"}, .contained = true, .outside = cgroup.enter("a/b")});
    Service refusing(require_jdk(17),
                     {.flags = {"-XX:-EnableDynamicAgentLoading", "-XX:+PreserveFramePointer"},
                      .commands = {"first"},
                      .outside = cgroup.enter()});
    Process native(cgroup.enter("a") + native_program());
    Recorder recorder({"--cgroup", cgroup.path(), "-F", "299", "--threads", "--pids"});
    Service late(jdk, {.outside = cgroup.enter("later")});
    ASSERT_TRUE(wait_until([&] { return late.has_agent_thread(); }));
    late.tell("first");
    Recorder::let_run(late.pid(), 0.5);
    Folded profile = recorder.interrupt();

    expect_whole_stacks(of_process(profile, "java", contained.pid()));
    EXPECT_GT(of_process(profile, "java", late.pid()).with("LiveService.first").share("Thread.run"),
              0.99)
        << profile;
    Folded listed = of_process(profile, "java", refusing.pid()).with("LiveService.");
    EXPECT_GT(listed.share("JavaCalls::call_helper"), 0.95) << profile;
    EXPECT_GT(of_process(profile, "dd", native.pid()).share("__libc_start_main"), 0.95) << profile;
    EXPECT_EQ(of_process(profile, "java", outsider.pid()).total(), 0U);
    EXPECT_FALSE(has_loaded_agent(outsider));
    expect_as_found(contained);
    expect_as_found(refusing);
    expect_as_found(late);
}

TEST_F(Scope, AJvmThatRefusesHangsOrDiesCostsOnlyItsOwnNames) {
    Cgroup cgroup;
    Service closed(jdk, {.flags = {"-XX:+DisableAttachMechanism"}, .outside = cgroup.enter()});
    Service frozen(jdk, {.outside = cgroup.enter("frozen")});
    Service dying(jdk, {.outside = cgroup.enter()});
    Service sound(jdk, {.commands = {"first"}, .outside = cgroup.enter()});
    run_ok({"sh", "-c", "echo 1 >\"$0\"", cgroup.path() + "/frozen/cgroup.freeze"});
    Recorder recorder({"--cgroup", cgroup.path(), "-F", "999", "--threads"});
    dying.process.signal(SIGKILL);
    recorder.process.wait_for("frozen");
    Recorder::let_run(sound.pid(), 0.3);
    expect_whole_stacks(recorder.interrupt());

    EXPECT_THAT(recorder.result.err, ContainsRegex(closed.pid_text() + ".*DisableAttachMechanism"));
    EXPECT_THAT(recorder.result.err, ContainsRegex(frozen.pid_text() + ".*frozen"));
    EXPECT_FALSE(exists(journal_path(dying.pid())));
    expect_as_found(sound);
}

TEST_F(Scope, NoAttachTouchesNoJvmAndUsesTheAgentsThatRun) {
    Service plain(jdk, {.commands = {"second"}});
    Service prepared(jdk, {.flags = {agentpath()}, .commands = {"first"}});
    Recorder recorder({"-p", plain.pid_text() + "," + prepared.pid_text(), "--no-attach", "-F",
                       "999", "--threads", "--pids"});
    Recorder::let_run(prepared.pid(), 0.3);
    Folded profile = recorder.interrupt();
    expect_whole_stacks(of_process(profile, "java", prepared.pid()));
    EXPECT_GT(of_process(profile, "java", plain.pid()).total(), 0U);
    EXPECT_FALSE(has_loaded_agent(plain));
    EXPECT_FALSE(exists("/tmp/.java_pid" + plain.pid_text()));

    Result result =
        run_ok({perfmap(), "record", "--no-attach", "-o", dir / "out.folded", "--", "env"});
    EXPECT_THAT(result.out, Not(HasSubstr("libperfmap")));
}

TEST_F(Scope, SamplesCarryTheirLabelsAndNothingElseOfTheEnvironment) {
    Cgroup cgroup;
    Service named(jdk, {.commands = {"first"},
                        .wrapper = {"env", "OTEL_SERVICE_NAME=checkout", "TOKEN=hunter2"},
                        .outside = cgroup.enter("pod" + POD + "/" + CONTAINER_ID)});
    Service unnamed(jdk, {.commands = {"second"}, .outside = cgroup.enter("shop.service")});
    Recorder recorder({"--cgroup", cgroup.path(), "--format", "otlp", "--save", dir / "saved"});
    Recorder::let_run(named.pid(), 0.2);
    Recorder::let_run(unnamed.pid(), 0.2);
    recorder.process.signal(SIGINT);
    ASSERT_EQ(recorder.process.wait().status, 0);
    run_ok({perfmap(), "resolve", "-i", dir / "saved", "--format", "otlp", "-o", dir / "again"});

    for (const std::string &path : {recorder.dir / "out.folded", dir / "again"}) {
        std::string profile = read_file(path);
        // Protobuf puts a string's length before it.
        for (const std::string &label :
             Args{"checkout", "LiveService", "shop.service", CONTAINER_ID, POD}) {
            EXPECT_TRUE(contains(profile, static_cast<char>(label.size()) + label)) << label;
        }
        EXPECT_FALSE(contains(profile, "hunter2"));
    }
}

TEST_F(Scope, TopShowsACgroupUntilItIsRemoved) {
    auto cgroup = std::make_unique<Cgroup>();
    auto service =
        std::make_unique<Service>(jdk, Launch{.commands = {"first"}, .outside = cgroup->enter()});
    Process top({perfmap(), "top", "--cgroup", cgroup->path(), "--every", "0.25"});
    top.wait_for("LiveService.first");
    service.reset();
    cgroup.reset();
    EXPECT_EQ(top.wait().status, 0);
}

TEST_F(Scope, AFolderThatIsNoCgroupIsRefused) {
    Result result = run({perfmap(), "record", "--cgroup", dir.path(), "-o", dir / "out.html"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr("it is no cgroup"));
}

} // namespace
