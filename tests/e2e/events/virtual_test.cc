// The waits of virtual threads that were started before the recording.
#include "e2e/events/scenes.h"

namespace {

class VirtualWaits : public JdkTest {
  protected:
    Args waits(const std::string &crowd, const Args &flags = {}) const {
        return jdk.java(flags + Args{"-XX:+UseSerialGC",
                                     "-Djdk.virtualThreadScheduler.parallelism=6", "VirtualWaits",
                                     crowd});
    }
};
PM_ON_JDKS(VirtualWaits, 21);

TEST_P(VirtualWaits, EachIsCountedOnce) {
    require_perf();
    Stage stage(waits("0"));
    Capture recording({"-e", "wall,off-cpu,lock"}, stage);
    stage.play("go");
    recording.finish();
    std::string output = stage.process.out();
    for (const char *event : {"wall", "off-cpu"}) {
        SCOPED_TRACE(event);
        Folded profile = recording.event(event, {"--threads"});
        for (const char *method : {"takeNap", "readReply", "payAtTill", "writeLedger"}) {
            expect_truth(profile, output, method);
        }
        EXPECT_GT(profile.with("takeNap").share("[napper]"), 0.99) << profile;
        double pinned = profile.with("payAtTill").share("[pinned]");
        EXPECT_NEAR(pinned, jdk.version < 24 ? 1 : 0, 0.1) << profile;
    }
    Folded locks = recording.event("lock");
    expect_truth(locks.with("lock VirtualWaits$Till"), output, "payAtTill");
    expect_truth(locks.with("lock java.util.concurrent.locks.ReentrantLock"), output,
                 "writeLedger");
    EXPECT_LT(locks.share("takeNap") + locks.share("readReply"), 0.02) << locks;
}

TEST_P(VirtualWaits, ACrowdIsSampledAndScaled) {
    require_perf();
    Stage stage(waits("20000"));
    Capture recording({"-e", "wall"}, stage);
    stage.play("go");
    recording.finish();
    expect_truth(recording.event("wall"), stage.process.out(), "sleepInCrowd");
    Folded samples = recording.event("wall", {"--weight", "samples"}).with("sleepInCrowd");
    EXPECT_LT(samples.total(), 20000U);
}

TEST_P(VirtualWaits, SaysWhenTheJdkDoesNotListThem) {
    Stage stage(waits("0", {"-Djdk.trackAllThreads=false"}));
    Result result = run({perfmap(), "record", "-p", stage.process.pid_text(), "-e", "lock", "-d",
                         "0.1", "-o", dir / "out.txt"});
    EXPECT_THAT(result.err, HasSubstr("does not list all of its virtual threads"));
}

} // namespace
