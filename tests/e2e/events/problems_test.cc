// Each event finds its planted problem, with the right amount, and not the decoy beside it.
#include "e2e/events/scenes.h"

namespace {

// The smallest sampled amount then has 2,500 samples, so 10% is five standard deviations. Before
// JDK 25 the JVM itself samples at this interval by default. The scene `live` comes before `alloc`,
// whose many objects would thin its samples out.
const Args kFine = {"-c", "32768"};

void expect_allocations(const Folded &all, const std::string &output) {
    Folded profile = all.with("Problems.alloc");
    for (const char *method : {"wasteSmall", "wasteMedium", "wasteLarge"}) {
        expect_truth(profile, output, method);
    }
    EXPECT_THAT(heaviest(profile).text(),
                testing::EndsWith("Problems.alloc_[j];Problems.wasteSmall_[j];new long[]"));
    EXPECT_TRUE(heaviest(profile).has_call("Problems.main", "Problems.play")) << profile;
}

void expect_live_objects(const Folded &profile, const std::string &output) {
    expect_truth(profile, output, "hoard");
    EXPECT_TRUE(heaviest(profile).has_call("Problems.hoard", "new char[]")) << profile;
    EXPECT_LT(profile.share("Problems.discard"), 0.01) << profile;
}

void expect_locks(const Folded &profile, const std::string &output) {
    expect_truth(profile, output, "payAtTill");
    expect_truth(profile, output, "writeLedger");
    EXPECT_TRUE(heaviest(profile).has_call("Problems.payAtTill", "lock Problems$Till")) << profile;
    EXPECT_EQ(heaviest(profile.with("Problems.writeLedger")).frames.back(),
              "lock java.util.concurrent.locks.ReentrantLock");
    // The decoys can wait for a class to be loaded, but not for their own condition or monitor.
    EXPECT_EQ(profile.with("Problems.idleOnCondition").with("LockSupport.park").total(), 0U);
    EXPECT_EQ(profile.with("Problems.idleOnMonitor").with("Object.wait").total(), 0U);
}

void expect_native_memory(const Folded &profile, const std::string &output) {
    for (const char *method : {"leakBlocks", "leakHalfOfMapping", "leakBuffer"}) {
        expect_truth(profile, output, method);
    }
    Stack top = heaviest(profile.with("Problems.nativeMemory"));
    EXPECT_TRUE(top.has_call("Problems.main", "Problems.play")) << profile;
    EXPECT_GT(profile.share("lose_block"), 0.4) << profile;
    EXPECT_EQ(profile.with("Java_Problems_churn").total(), 0U) << profile;
}

class Problems : public JdkTest {};
PM_ON_JDKS(Problems, 8);

class Heap : public JdkTest {};
PM_ON_JDKS(Heap, 11);

TEST_P(Heap, FindsWasteAndLeaksUnderEveryCollector) {
    for (std::string collector : {"Serial", "Parallel", "G1", "Z", "Shenandoah"}) {
        Args flags = {"-XX:+UnlockExperimentalVMOptions", "-XX:+Use" + collector + "GC"};
        if (collector == "Shenandoah" && run(jdk.java(flags + Args{"-version"})).status != 0) {
            continue; // not every vendor builds it
        }
        if (collector == "Z" && jdk.version < 15) {
            flags.push_back("-DarrayHeader=24"); // it has no compressed class pointers
        }
        SCOPED_TRACE(collector);
        Capture recording(Args{"-e", "alloc,live"} + kFine,
                          jdk.java(problems(flags, {"live", "alloc", "collect"})));
        expect_allocations(recording.event("alloc"), recording.result.out);
        expect_live_objects(recording.event("live"), recording.result.out);
    }
}

TEST_P(Heap, ASurvivorThatDiesLaterIsNoLeak) {
    Stage stage(jdk.java(problems({"-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"})));
    Capture kept({"-e", "live", "-c", "16384"}, stage);
    Capture released({"-e", "live", "-c", "16384"}, stage);
    stage.play("live collect");
    kept.finish();
    expect_live_objects(kept.event("live"), stage.process.out());
    stage.play("release collect");
    released.finish();
    Folded hoard = released.event("live").with("Problems.hoard");
    EXPECT_EQ(hoard.with("new char[]").total(), 0U) << hoard;
}

TEST_P(Heap, FavoursNoSizeAtTheDefaultInterval) {
    const int times = 5;
    Args scenes(times, "alloc");
    Capture recording({"-e", "alloc", "-c", "524288"},
                      jdk.java(problems({"-XX:+UseG1GC"}, scenes)));
    Folded profile = recording.event("alloc");
    for (const char *method : {"wasteSmall", "wasteLarge"}) {
        auto bytes = static_cast<double>(profile.with(method).total());
        EXPECT_NEAR(bytes / times / truth(recording.result.out, method), 1, 0.1) << method;
    }
}

// Its samples are worth about 600 of equal weight, so 20% is five standard deviations.
TEST(Allocations, AFloodIsSampledThinlyAndAddsUp) {
    const int times = 10;
    Capture recording({"-e", "alloc"}, default_jdk().java(problems({}, Args(times, "alloc"))));
    auto bytes = static_cast<double>(recording.event("alloc").with("Problems.alloc").total());
    EXPECT_NEAR(bytes / times / (2 * truth(recording.result.out, "wasteSmall")), 1, 0.2);
    Folded samples = recording.event("alloc", {"--weight", "samples"});
    EXPECT_LT(static_cast<double>(samples.total()), 2500 + 100 * recording.result.wall);
}

TEST_P(Problems, FindsThemInARunningJvm) {
    bool samples_heap = jdk.version >= 11;
    Stage stage(jdk.java(problems({"-XX:+UseSerialGC"}, {"lock"})));
    std::string events = samples_heap ? "lock,native-memory,alloc,live" : "lock,native-memory";
    Capture recording(Args{"-e", events} + kFine, stage);
    stage.play("live alloc collect lock native-memory");
    recording.finish();
    std::string output = stage.process.out();
    expect_locks(recording.event("lock"), output);
    expect_native_memory(recording.event("native-memory"), output);
    if (samples_heap) {
        expect_allocations(recording.event("alloc"), output);
        expect_live_objects(recording.event("live"), output);
    }
    EXPECT_THAT(output, Not(HasSubstr("arning")));
    EXPECT_TRUE(wait_until([&] { return !stage.has_events(); }));
}

TEST_P(Problems, FindsThemFromTheStart) {
    require_perf();
    Capture recording(Args{"-e", "all"} + kFine,
                      jdk.java(problems({"-Xcheck:jni"}, {"lock", "wall", "native-memory"})));
    const Result &result = recording.result;
    expect_locks(recording.event("lock"), result.out);
    expect_native_memory(recording.event("native-memory"), result.out);
    Folded wall = recording.event("wall");
    expect_truth(wall, result.out, "awaitReply");
    EXPECT_TRUE(heaviest(wall.with("Problems.lambda")).has("Problems.awaitReply")) << wall;
    EXPECT_EQ(contains(result.err, "need JDK 11 or later"), jdk.version < 11) << result;
    if (jdk.version >= 11) { // JDK 8's own libraries draw such warnings
        EXPECT_THAT(result.out, Not(HasSubstr("in native method")));
    }
}

TEST(Locks, AStormOfShortWaitsAddsUp) {
    Capture recording({"-e", "lock"}, default_jdk().java(problems({}, {"storm"})));
    expect_truth(recording.event("lock"), recording.result.out, "queueUp");
    Folded samples = recording.event("lock", {"--weight", "samples"});
    EXPECT_LT(static_cast<double>(samples.total()), 4000 + 500 * recording.result.wall);
}

TEST(NativeMemory, WorksWithAPreloadedJemalloc) {
    std::string library;
    for (const std::string &line : split(run_ok({"/sbin/ldconfig", "-p"}).out)) {
        if (contains(line, "libjemalloc.so")) {
            library = line.substr(line.find('/'));
        }
    }
    if (library.empty()) {
        missing("jemalloc is not installed");
    }
    Capture recording(Args{"-e", "native-memory"} + kFine,
                      Args{"env", "LD_PRELOAD=" + library} +
                          default_jdk().java(problems({}, {"native-memory"})));
    Folded profile = recording.event("native-memory");
    expect_native_memory(profile, recording.result.out);
}

TEST(NativeMemory, LeavesOutTheJavaHeap) {
    Capture recording({"-e", "native-memory"},
                      default_jdk().java(problems({"-XX:+UseSerialGC", "-Xms8m"}, {"live"})));
    EXPECT_LT(static_cast<double>(recording.event("native-memory").total()),
              truth(recording.result.out, "hoard") / 2);
}

} // namespace
