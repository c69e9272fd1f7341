// Workloads whose stacks are known by construction.
#include "stacks.h"

#include <algorithm>
#include <csignal>
#include <set>

namespace {

constexpr long DEPTH = 200;
const char *const UNTIL_KILLED = "900000";

bool is_call_of_graph(const std::string &caller, const std::string &callee) {
    static const std::set<std::pair<std::string, std::string>> calls{
        {"CallGraph.main", "CallGraph.round"},
        {"CallGraph.main", "java.lang.System.nanoTime"},
        {"CallGraph.round", "CallGraph.interpreted"},
        {"CallGraph.round", "CallGraph.megamorphic"},
        {"CallGraph.round", "CallGraph.recurse"},
        {"CallGraph.round", "CallGraph.compress"},
        {"CallGraph.interpreted", "CallGraph.callee"},
        {"CallGraph.megamorphic", "CallGraph$Dot.size"},
        {"CallGraph.megamorphic", "CallGraph$Line.size"},
        {"CallGraph.megamorphic", "CallGraph$Square.size"},
        {"CallGraph.megamorphic", "CallGraph$Cube.size"},
        {"CallGraph.recurse", "CallGraph.recurse"},
        {"CallGraph.recurse", "CallGraph.bottom"},
    };
    bool in_deflater = caller == "CallGraph.compress" || contains(caller, "java.util.zip.");
    return calls.count({caller, callee}) != 0 || (in_deflater && callee.rfind("java.", 0) == 0);
}

bool is_java(const std::string &frame) {
    return !java_frames({{frame}}).empty();
}

bool has_false_call(const Stack &stack) {
    for (size_t i = 1; i < stack.frames.size(); i++) {
        const std::string &callee = stack.frames[i];
        std::vector<std::string> pair = java_frames({{stack.frames[i - 1], callee}});
        if (pair.size() == 2 && !is_call_of_graph(pair[0], pair[1])) {
            return true;
        }
        if (pair.size() == 1 && contains(callee, "table stub") &&
            pair[0] != "CallGraph.megamorphic") {
            return true;
        }
        if (pair.size() == 1 && !is_java(callee) && contains(callee, "libz") &&
            !contains(pair[0], "Deflater")) {
            return true;
        }
    }
    return false;
}

// From the thread's start through call_stub to main, and then only the graph's calls, all of them.
bool is_exact(const Stack &stack) {
    std::vector<std::string> names = java_frames(stack);
    auto first = std::find_if(stack.frames.begin(), stack.frames.end(), is_java);
    long depth = std::count(names.begin(), names.end(), "CallGraph.recurse");
    return is_whole(stack) && !stack.has("[interpreted]") && stack.has("JavaMain") &&
           stack.has_call("call_stub", "CallGraph.main") && !has_false_call(stack) &&
           std::all_of(first, first + static_cast<long>(names.size()), is_java) &&
           (stack.has("CallGraph.bottom") ? depth == DEPTH : depth <= DEPTH);
}

long cpu_ticks(const Process &process) {
    std::string stat = read_file("/proc/" + process.pid_text() + "/stat");
    return std::stol(split(stat.substr(stat.rfind(')')), ' ').at(12));
}

class KnownGraph : public JdkTest {
  protected:
    // The main thread over three seconds of CPU, however busy the machine is.
    Folded record(const Process &jvm, const Args &perf_flags) {
        Process perf(perf_record(dir / "perf.data", perf_flags) + Args{"-p", jvm.pid_text()});
        EXPECT_TRUE(wait_until([&] { return exists(dir / "perf.data"); }));
        long end = cpu_ticks(jvm) + 300;
        EXPECT_TRUE(wait_until([&] { return cpu_ticks(jvm) >= end; }));
        perf.signal(SIGINT);
        perf.wait();
        return resolve(dir / "perf.data", {"--threads"}).with("[main]");
    }
};

class HardFrames : public JdkTest {
  protected:
    Folded profile(const Args &flags, const Args &kinds, const Args &options = {}) {
        Args library{"-Dlibrary=" + workload_classes() + "/libhardframes.so", agentpath()};
        Recording recording(jdk.java(library + flags + Args{"HardFrames", "250"} + kinds),
                            stack_copies());
        return recording.resolve(Args{"--threads"} + options).with("[main]");
    }

    // Every sample that has a frame like `part` has all of `callers` above it, in that order.
    static void expect_callers(const Folded &folded, const std::string &part, const Args &callers) {
        auto is_right = [&](const Stack &stack) {
            auto at = stack.frames.begin();
            for (const std::string &name :
                 Args{"JavaMain", "HardFrames.main"} + callers + Args{part}) {
                at = std::find_if(at, stack.frames.end(),
                                  [&](auto &f) { return contains(f, name); });
                if (at++ == stack.frames.end()) {
                    return false;
                }
            }
            return is_whole(stack) && !stack.has("[interpreted]");
        };
        expect_share(part, folded.with(part), is_right, 0.97);
    }

    // Without them, nothing but the frames' sizes leads through compiled code.
    const Args no_frame_pointers{"-XX:-PreserveFramePointer"};
};

class VirtualThreads : public JdkTest {};

} // namespace

PM_ON_JDKS(KnownGraph, 8);
PM_ON_JDKS(HardFrames, 8);
PM_ON_JDKS(VirtualThreads, 21);

TEST_P(KnownGraph, IsExactAfterAttachingToAJvmWithNoFlags) {
    Process jvm(jdk.java({"CallGraph", UNTIL_KILLED}));
    jvm.wait_for("ready");
    run_ok({perfmap(), "attach", jvm.pid_text()});
    Folded folded = record(jvm, stack_copies(32768));
    expect_share("exact", folded, is_exact, 0.995);
    for (const char *part :
         {".callee", ".size", "table stub", ".bottom", "Deflater.deflateBytes"}) {
        EXPECT_GT(folded.share(part), 0) << part;
    }
    Folded lines = resolve(dir / "perf.data", {"--lines"}).with("CallGraph.callee");
    expect_share(
        "the interpreted caller's line", lines,
        [](const Stack &s) { return s.has_call("interpreted:75_", "callee"); }, 0.995);

    // The kernel's chains are junk in this JVM, and none of it may be shown.
    expect_share("no false call without frame pointers", record(jvm, {"-g"}),
                 std::not_fn(has_false_call), 0.995);
    EXPECT_THAT(run_ok({perfmap(), "resolve", "-i", dir / "perf.data"}).err, HasSubstr("dwarf"));
}

TEST_P(KnownGraph, HasNoFalseCallWithFramePointers) {
    Process jvm(jdk.java({agentpath(), "-XX:CompileCommand=dontinline,CallGraph::megamorphic",
                          "CallGraph", UNTIL_KILLED}));
    jvm.wait_for("ready");
    Folded folded = record(jvm, {"-g"});
    expect_share("no false call", folded, std::not_fn(has_false_call), 0.995);
    expect_share(
        "caller restored", folded.with(".size"),
        [](const Stack &s) { return s.has(".megamorphic"); }, 0.8);
    expect_share(
        "rooted", folded.with(".megamorphic"),
        [](const Stack &s) { return s.has("JavaMain") && !s.has("[truncated]"); }, 0.8);
    expect_share(
        "rooted or marked", folded,
        [](const Stack &s) { return s.has("JavaMain") || s.has("[truncated]"); }, 1);
}

TEST_P(HardFrames, AreAllPassed) {
    Folded folded =
        profile(no_frame_pointers, {"deopt", "handles", "jni", "signal", "exceptions", "strings"});
    expect_share("whole", folded.with("HardFrames"), is_whole, 0.99);
    expect_callers(folded, "HardFrames.spinForMillis", {".deopt", ".outer", ".breakAssumption"});
    expect_callers(folded.with(".handles"), "HardFrames.spin_", {".handles", "java.lang.invoke."});
    Args round_trip{"HardFrames.down", "Java_HardFrames_down", "call_stub", "HardFrames.up"};
    expect_callers(folded.with(".up"), "HardFrames.spin_", round_trip + round_trip + round_trip);
    expect_callers(folded, "spinning_handler", {"Java_HardFrames_spinInSignalHandler", "raise"});
    expect_callers(folded, "HardFrames.fail", {"HardFrames.exceptions"});
    expect_callers(folded, "HardFrames.strings", {});
}

TEST_P(HardFrames, OfARedefinedClassHaveItsNewLines) {
    Folded folded = profile({"-Xint", "-Xcheck:jni"}, {"redefine"}, {"--lines"});
    expect_callers(folded.with(".afterRedefinition"), "Redefined.work:9999_", {});
    expect_share(
        "named", folded.with(".afterRedefinition"),
        [](const Stack &s) { return !s.has("[interpreted]"); }, 0.99);
}

TEST_P(HardFrames, ArePassedWithEveryCollector) {
    for (const std::string name :
         {"Serial", "Parallel", "ConcMarkSweep", "G1", "Shenandoah", "Z"}) {
        Args collector{"-XX:+UnlockExperimentalVMOptions", "-XX:+Use" + name + "GC", "-Xmx96m"};
        if (run(jdk.java(collector + Args{"-version"})).status == 0) {
            Folded folded = profile(collector + no_frame_pointers, {"garbage"});
            expect_callers(folded, "HardFrames.garbage", {});
        }
    }
}

TEST_P(VirtualThreads, AreTruncatedOnlyWhenTheirOuterFramesAreOnTheHeap) {
    Recording recording(jdk.java({agentpath(), "-Xint", "VirtualFrames", "20000000"}),
                        stack_copies());
    Folded folded = recording.resolve();
    auto is_on_its_carrier = [](const Stack &stack) {
        std::vector<std::string> names = java_frames(stack);
        return is_whole(stack) && stack.has("ForkJoinWorkerThread.run") &&
               std::count(names.begin(), names.end(), "VirtualFrames.recurse") == 31;
    };
    expect_share("before parking", folded.with("beforeParking"), is_on_its_carrier, 0.97);
    Folded after = folded.with("afterParking");
    expect_share(
        "after parking", after,
        [&](const Stack &stack) {
            return is_on_its_carrier(stack) || stack.has_call("[truncated]", "VirtualFrames.");
        },
        0.97);
    EXPECT_GT(after.share("[truncated]"), 0);
}

TEST_P(VirtualThreads, ShowNoFrameForTheBarrierInAFramePointerChain) {
    Recording recording(jdk.java({agentpath(), "-Xint", "VirtualFrames", "20000000"}));
    Folded cut = recording.resolve().with("[truncated]").with("[interpreted]");
    expect_share(
        "no barrier frame", cut,
        [](const Stack &s) { return s.has_call("[truncated]", "[interpreted]"); }, 0.9);
}
