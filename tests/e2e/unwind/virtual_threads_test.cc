// Virtual threads that park inside a known call graph.
#include "graphs.h"

namespace {

class VirtualThreads : public JdkTest {
  protected:
    // The heap is small, so that collections move the frames all the time.
    Folded record_tasks(const Args &flags, const RunOptions &how = {}) {
        return record_virtual_frames(jdk.java(flags + Args{"-Xmx32m"}), 1500, how);
    }

    Folded perf_tasks(const Args &perf_flags) {
        Recording recording(jdk.java(Args{agentpath()} + virtual_frames(200)), perf_flags);
        return recording.resolve().where(is_in_task);
    }

    static bool is_exact_or_marked(const Stack &stack) {
        return is_exact_task(stack) || has_marked_gap(stack);
    }

    // Between safepoints, HotSpot's table may give the sampled instruction a neighbour's inlined
    // method. That is no fault of the frames above it.
    static bool has_true_callers(Stack stack) {
        while (contains(stack.frames.back(), "_[i]") || contains(stack.frames.back(), "_[k]")) {
            stack.frames.pop_back();
        }
        return is_exact_or_marked(stack) || stack.has("[truncated]");
    }
};

} // namespace

PM_ON_JDKS(VirtualThreads, 21);

TEST_P(VirtualThreads, HaveTheirFrozenFrames) {
    for (const std::string collector : {"G1", "Parallel", "Serial", "Shenandoah"}) {
        Folded folded = record_tasks({"-XX:+Use" + collector + "GC"});
        expect_share("exact with " + collector, folded, is_exact_task, 0.995);
        EXPECT_GT(folded.share("VirtualFrames.inlined_[i]"), 0.3);
    }
}

// Those from before the tool has HotSpot's layout have the gap.
TEST_P(VirtualThreads, HaveThemUnderACommand) {
    Folded folded = record_command(jdk.java(virtual_frames(1000))).where(is_in_task);
    expect_share("exact or marked", folded, is_exact_or_marked, 0.99);
    EXPECT_GT(folded.share(is_exact_task), 0.5);
}

TEST_P(VirtualThreads, HaveThemWithoutCompressedOrFramePointers) {
    expect_share("exact", record_tasks({"-XX:-UseCompressedOops", "-XX:-PreserveFramePointer"}),
                 is_exact_task, 0.995);
}

TEST_P(VirtualThreads, HaveNoFalseStackWithZgc) {
    std::vector<Args> modes{{"-XX:+UseZGC"}};
    if (jdk.version == 21) {
        modes.push_back({"-XX:+UseZGC", "-XX:+ZGenerational"});
    }
    for (const Args &mode : modes) {
        Folded folded = record_tasks(mode);
        expect_share("exact", folded, is_exact_task, 0.25);
        expect_share("not false", folded, has_true_callers, 1);
    }
}

TEST_P(VirtualThreads, HaveAGapAboveTheirCarrierWhereTheHeapIsNotRead) {
    for (const Folded &folded :
         {perf_tasks(stack_copies(65528)), record_tasks({}, {.env = {"PERFMAP_SAMPLER=rings"}})}) {
        expect_share("exact or marked", folded, is_exact_or_marked, 0.99);
        EXPECT_GT(folded.share(has_marked_gap), 0.3);
    }
}

TEST_P(VirtualThreads, HaveThatGapInFramePointerChains) {
    Folded spinning = perf_tasks({"-g"}).with("VirtualFrames.spin");
    expect_share(
        "marked", spinning,
        [](const Stack &s) {
            return !s.has("[truncated]") && s.has("call_stub") && s.has("[frozen frames]");
        },
        0.95);
}
