// Workloads whose stacks are known by construction.
#include "graphs.h"

#include <csignal>

namespace {

const char *const UNTIL_KILLED = "900000";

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
    Args command(const Args &flags, const std::string &millis, const Args &kinds) const {
        Args library{"-Dlibrary=" + workload_classes() + "/libhardframes.so"};
        return jdk.java(library + flags + Args{"HardFrames", millis} + kinds);
    }

    Folded profile(const Args &flags, const Args &kinds, const Args &options = {}) {
        Recording recording(command(flags + Args{agentpath()}, "250", kinds), stack_copies());
        output = recording.result.out;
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

    std::string output; // of the last profile's JVM
    // Without them, nothing but the frames' sizes leads through compiled code.
    const Args no_frame_pointers{"-XX:-PreserveFramePointer"};
};

class AotCache : public JdkTest {};
class LargeFrames : public JdkTest {};

} // namespace

PM_ON_JDKS(KnownGraph, 8);
PM_ON_JDKS(HardFrames, 8);
PM_ON_JDKS(AotCache, 25);
PM_ON_JDKS(LargeFrames, 8);

TEST_P(KnownGraph, IsExactAfterAttachingToAJvmWithNoFlags) {
    Process jvm(jdk.java({"CallGraph", UNTIL_KILLED}));
    jvm.wait_for("ready");
    run_ok({perfmap(), "attach", jvm.pid_text()});
    Folded folded = record(jvm, stack_copies(32768) + Args{"-F", "1999"});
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
    // A call site that is compiled late needs a few hundred samples to show its callee.
    Folded folded = record(jvm, {"-g", "-F", "3999"});
    expect_share("no false call", folded, std::not_fn(has_false_call), 0.995);
    expect_share(
        "caller restored", folded.with(".size"),
        [](const Stack &s) { return s.has_call(".megamorphic", ".size"); }, 0.8);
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
    // The JDK's own libraries and the workload draw some warnings; the agent must add none.
    auto warnings = [](const std::string &text) {
        std::vector<std::string> lines = split(text);
        return std::count_if(lines.begin(), lines.end(),
                             [](auto &line) { return contains(line, "WARNING"); });
    };
    Result plain = run_ok(command({"-Xint", "-Xcheck:jni"}, "250", {"redefine"}));
    EXPECT_EQ(warnings(output), warnings(plain.out)) << output;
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

TEST_P(AotCache, AdaptersFromItArePassed) {
    const Args program{"-cp", dir / "graph.jar", "CallGraph"};
    run_ok({jdk.tool("jar"), "cf", dir / "graph.jar", "-C", workload_classes(), "."});
    run_ok(Args{jdk.tool("java"), "-XX:AOTCacheOutput=" + dir / "cache"} + program + Args{"0"});
    Recording recording(
        Args{jdk.tool("java"), "-XX:AOTMode=on", "-XX:AOTCache=" + dir / "cache", agentpath()} +
            program + Args{"2000"},
        stack_copies(32768) + Args{"-F", "3999"}); // one sample in 200 is in an adapter
    ASSERT_THAT(read_file(map_path(recording.pid)), testing::ContainsRegex(" [A-Z]+\\(0x"));
    // While the JVM starts, perf's copies end at pages of the stack that were never touched.
    Folded folded = recording.resolve({"--threads"}).with("[main]").where([](const Stack &stack) {
        return stack.has("_[j]") || stack.has("adapter");
    });
    expect_share("whole", folded, is_whole, 0.995);
    expect_share("in an adapter", folded.with("adapter"), is_whole, 0.9);
}

// JDK 8 and 11 read into a buffer on the stack that is larger than any copy that perf makes, and
// whose pages are never touched.
TEST_P(LargeFrames, OfSocketCallsAndDeepStacksArePassed) {
    Folded folded =
        record_command(jdk.java({"-Xss2m", "LargeFrames", "700"}), {"-F", "999", "--threads"})
            .with("[main]");
    Folded in_calls = folded.where([](const Stack &s) { return s.has("_[k]") && s.has("tcp_"); });
    expect_share(
        "socket calls", in_calls,
        [](const Stack &s) { return is_whole(s) && s.has("LargeFrames.main"); }, 0.999);
    expect_share(
        "400 KiB of stack", folded.with("LargeFrames.bottom"),
        [](const Stack &s) { return is_whole(s) && s.has("LargeFrames.main"); }, 0.999);
}

// Without BPF, Linux gives no frame pointer of a blocked thread.
TEST_P(LargeFrames, OfABlockedThreadArePassedFromItsStackPointerAlone) {
    Folded folded =
        record_command(jdk.java({"-Xss2m", "LargeFrames", "200"}), {"--threads", "-e", "off-cpu"},
                       {.env = {"PERFMAP_SAMPLER=rings"}});
    Folded waits = folded.with("[main]").where([](const Stack &s) {
        return s.has("Net_poll") || s.has("NET_Timeout") || s.has("socketRead0");
    });
    expect_share(
        "waits", waits, [](const Stack &s) { return is_whole(s) && s.has("LargeFrames.await"); },
        0.99);
}
