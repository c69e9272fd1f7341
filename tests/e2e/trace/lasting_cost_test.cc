// A trace leaves no lasting cost, and says so beforehand where it has a passing one.
#include "e2e/trace/tracing.h"

namespace {

class Looping : public Process {
  public:
    explicit Looping(const Args &java, const std::string &scene)
        : Process(java + Args{"LongFrames", scene}) {
        wait_for("ready");
    }

    // How often its class has been changed or restored.
    uint64_t changes() {
        size_t before = out().size();
        std::string mark = "mark" + std::to_string(++asked_) + ".";
        write(mark + "\n");
        wait_for(mark);
        return number_after(out().substr(before), "changes ");
    }

  private:
    int asked_ = 0;
};

Result trace_briefly(const Process &jvm, const Args &arguments) {
    return run(trace(arguments + Args{"-d", "0.05", "-p", jvm.pid_text()}));
}

void expect_refused(const Args &java, const std::string &scene, const std::string &type) {
    SCOPED_TRACE(scene);
    Looping jvm(java, scene);
    Result result = trace_briefly(jvm, {"LongFrames$" + type + ".rare"});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(
        result.err,
        HasSubstr(
            ".rare(): changing its class would leave the long-running call of loop interpreted"));
    EXPECT_THAT(result.err, HasSubstr("a callee in another class, or trace from the start"));
    EXPECT_THAT(result.err, Not(HasSubstr("discard")));
    EXPECT_EQ(jvm.changes(), 0U);
    EXPECT_EQ(jvm.wait().status, 0) << jvm.err();
}

class LongFrames : public JdkTest {};
PM_ON_JDKS(LongFrames, 8);

} // namespace

TEST_P(LongFrames, AClassWhoseLoopDoesItsOwnWorkIsRefused) {
    expect_refused(jdk.java({}), "Endless", "Endless");
    expect_refused(jdk.java({"-Xcheck:jni"}), "Pooled", "Pooled");
    if (jdk.version >= 21) {
        expect_refused(jdk.java({}), "Virtual", "Pooled");
    }
}

TEST_P(LongFrames, LoopsThatOnlyCallAndCallsThatEndAreNoObstacle) {
    for (const std::string scene : {"Paced", "Busy"}) {
        Looping jvm(jdk.java({"-Xbatch"}), scene);
        Result result = trace_briefly(jvm, {"LongFrames$" + scene + ".rare"});
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_THAT(result.err, Not(HasSubstr("long-running")));
        EXPECT_EQ(jvm.changes(), 2U) << scene;
    }
}

TEST_P(LongFrames, AClassThatWasTracedFromTheStartIsNotRestoredUnderItsLoop) {
    Looping tool(trace(Args{"LongFrames$Endless.rare", "--"} + jdk.java({})), "Endless");
    run_ok({perfmap(), "detach", std::to_string(tool.descendants().at(0))});
    tool.wait_for("LongFrames$Endless stays rewritten, with its hooks off");
    EXPECT_EQ(tool.changes(), 0U);
    Result result = tool.wait();
    EXPECT_GE(Table(result).at("LongFrames$Endless.rare").calls, 50U);
}

TEST(LastingCost, ForceChangesTheClassAllTheSame) {
    Looping jvm(default_jdk().java({}), "Endless");
    Result result = trace_briefly(jvm, {"LongFrames$Endless.rare", "--force"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_GE(jvm.changes(), 1U);
}

TEST(LastingCost, AMethodThatFiresProbesCanBeTracedUnderItsLoop) {
    Looping jvm(default_jdk().java({agentpath("trace=LongFrames$Endless.rare")}), "Endless");
    EXPECT_TRUE(wait_until([&] {
        Result result =
            run_ok(trace({"LongFrames$Endless.rare", "-d", "0.1", "-p", jvm.pid_text()}));
        return Table(result).at("LongFrames$Endless.rare").calls > 0;
    }));
    EXPECT_EQ(jvm.changes(), 0U);
}

class Discarding : public JdkTest {};
PM_ON_JDKS(Discarding, 17);

// The JVM's log tells the truth.
TEST_P(Discarding, AllCompiledCodeIsAnnouncedExactlyWhenItHappens) {
    Calls jvm(jdk.java({"-Xlog:redefine+class+nmethod=debug"}));
    for (int round = 0; round < 2; round++) {
        size_t before = jvm.out().size();
        Result result = run_ok(trace({"TraceCalls.flaky", "-d", "0.01", "-p", jvm.pid_text()}));
        std::string log = jvm.out().substr(before);
        EXPECT_EQ(contains(result.err, "will now discard all compiled code"),
                  contains(log, "Marked all nmethods"))
            << result << log;
    }
}

TEST(LastingCost, TracesStopBeforeTheyFillMetaspace) {
    Calls jvm(require_jdk(17).java({"-XX:MaxMetaspaceSize=16m", "-XX:TieredStopAtLevel=1"}));
    Args command = trace({"java.util.*", "-d", "0.01", "-p", jvm.pid_text()});
    Result result = run_ok(command);
    for (int round = 0; round < 10 && result.status == 0; round++) {
        jvm.step("collect");
        result = run(command);
    }
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err,
                HasSubstr("could fill its Metaspace; restart the JVM, or go on with --force"));
    run_ok(trace({"TraceCalls.flaky", "--force", "-d", "0.01", "-p", jvm.pid_text()}));
    EXPECT_EQ(jvm.wait().status, 0) << jvm.err();
}
