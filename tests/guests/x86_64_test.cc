// Debian's Linux 6.1, on which the tests may sample every process and change what users may do.
#include "../e2e/unwind/stacks.h"
#include "guest.h"

namespace {

const char *const USER = "setpriv --reuid=1000 --regid=1000 --clear-groups";
const char *const PERFMON = " --inh-caps=+perfmon --ambient-caps=+perfmon";

// One machine, with an ordinary user's JVM in a cgroup of its own, serves all the tests.
class Linux61 : public testing::Test {
  protected:
    void SetUp() override {
        if (!guest) {
            guest = std::make_unique<Guest>("x86_64");
            // The repository may lie where an ordinary user cannot go.
            guest->run_ok("cp -r \"${perfmap%/bin/*}\" /tmp/perfmap && cp \"$classes\"/Spin.class "
                          "/tmp && chmod -R a+rX /tmp/perfmap /tmp/Spin.class");
            jvm = guest->start(std::string(USER) + " java -cp /tmp -XX:+UseSerialGC Spin 900000");
            guest->run_ok("mkdir /sys/fs/cgroup/shop && echo " + jvm +
                          " >/sys/fs/cgroup/shop/cgroup.procs");
        }
    }

    static void TearDownTestSuite() {
        guest.reset();
    }

    static Result record_as(const std::string &user, int paranoid, const std::string &arguments) {
        return guest->run("echo " + std::to_string(paranoid) +
                          " >/proc/sys/kernel/perf_event_paranoid; cd /tmp; " + user +
                          " /tmp/perfmap/bin/perfmap record --format folded -d 1 " + arguments);
    }

    static void expect_whole_java(const Result &result) {
        ASSERT_EQ(result.status, 0) << result;
        expect_share(
            "whole", Folded(result.out).with("Spin.main"),
            [](const Stack &s) { return is_whole(s) && s.has("JavaMain"); }, 0.97);
    }

    static void expect_refusal(const Result &result, const std::string &fix) {
        EXPECT_NE(result.status, 0) << result;
        EXPECT_THAT(result.err, HasSubstr(fix));
    }

    static inline std::unique_ptr<Guest> guest;
    static inline std::string jvm;
};

} // namespace

TEST_F(Linux61, SamplesAndTimesWaitsAtBothLevels) {
    for (const auto &[setting, level] :
         {std::pair{"", "BPF"}, {"PERFMAP_SAMPLER=rings", "rings"}}) {
        Result cpu = guest->record("-d 1 -p " + jvm, setting);
        expect_whole_java(cpu);
        EXPECT_THAT(cpu.err, testing::ContainsRegex(std::string("sampler: [a-z' ]*") + level));

        Result wall = guest->record("-e wall -d 1 -p " + jvm, setting);
        expect_whole_java(wall);
        expect_share("whole waits", Folded(wall.out).with("Object.wait"), is_whole, 0.97);
    }
}

TEST_F(Linux61, SamplesTheWholeHostWithItsKernelModules) {
    // Reading the shared directory goes through the modules of 9p.
    guest->shared.write("file", std::string(1 << 20, 'x'));
    std::string reader = guest->start("sh -c 'echo ready; while :; do cat file; done >/dev/null'");
    for (const char *setting : {"", "PERFMAP_SAMPLER=rings"}) {
        Result result = guest->record("-a -d 2 -F 299", setting);
        expect_whole_java(result);
        Folded reading = Folded(result.out).where([](auto &s) { return s.frames[0] == "cat"; });
        EXPECT_GT(reading.share("p9_client_"), 0) << reading;
    }
    guest->run_ok("kill " + reader);
}

TEST_F(Linux61, SamplesACgroupAndNothingElse) {
    Result result = guest->record("--cgroup /sys/fs/cgroup/shop -d 1");
    expect_whole_java(result);
    EXPECT_EQ(Folded(result.out).share([](auto &s) { return s.frames[0] == "java"; }), 1);
}

TEST_F(Linux61, AnOrdinaryUserGetsWhatEachSettingAllows) {
    expect_refusal(record_as(USER, 3, "-p " + jvm), "sysctl kernel.perf_event_paranoid=2");
    Result user_only = record_as(USER, 2, "-p " + jvm);
    expect_whole_java(user_only);
    EXPECT_EQ(Folded(user_only.out).share("_[k]"), 0);
    EXPECT_THAT(user_only.err, HasSubstr("user code only"));
    EXPECT_THAT(guest->run(std::string(USER) + " /tmp/perfmap/bin/perfmap doctor").out,
                HasSubstr("sysctl kernel.perf_event_paranoid=1"));

    expect_whole_java(record_as(USER, 1, "-p " + jvm));
    expect_refusal(record_as(USER, 1, "-a"), "sysctl kernel.perf_event_paranoid=0");
    expect_whole_java(record_as(USER, 0, "-a"));
    expect_whole_java(record_as(USER, -1, "-a"));
    expect_refusal(record_as(USER, -1, "-p 1"), "as root");
}

TEST_F(Linux61, CapPerfmonOpensTheHostExceptAtDebiansOwnSetting) {
    std::string user = std::string(USER) + PERFMON;
    expect_whole_java(record_as(user, 2, "-a"));
    expect_refusal(record_as(user, 3, "-p " + jvm), "sysctl kernel.perf_event_paranoid=2");
}
