// The right stacks of the workloads CallGraph and VirtualFrames.
#pragma once

#include "stacks.h"

constexpr long GRAPH_DEPTH = 200;

inline bool is_call_of_graph(const std::string &caller, const std::string &callee) {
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
    bool is_of_jdk = callee.rfind("java.", 0) == 0 || callee.rfind("jdk.internal.", 0) == 0;
    return calls.count({caller, callee}) != 0 || (in_deflater && is_of_jdk);
}

inline bool is_java(const std::string &frame) {
    return !java_frames({{frame}}).empty();
}

inline bool has_false_call(const Stack &stack) {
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
inline bool is_exact(const Stack &stack) {
    std::vector<std::string> names = java_frames(stack);
    auto first = std::find_if(stack.frames.begin(), stack.frames.end(), is_java);
    long depth = std::count(names.begin(), names.end(), "CallGraph.recurse");
    return is_whole(stack) && !stack.has("[interpreted]") && stack.has("JavaMain") &&
           stack.has_call("call_stub", "CallGraph.main") && !has_false_call(stack) &&
           std::all_of(first, first + static_cast<long>(names.size()), is_java) &&
           (stack.has("CallGraph.bottom") ? depth == GRAPH_DEPTH : depth <= GRAPH_DEPTH);
}

// The JVM's arguments that give VirtualFrames all three kinds of frames.
inline Args virtual_frames(int rounds) {
    return {"-XX:CompileCommand=quiet",
            "-XX:CompileCommand=exclude,VirtualFrames::interpreted",
            "-XX:CompileCommand=dontinline,VirtualFrames::compiled",
            "-XX:CompileCommand=inline,VirtualFrames::inlined",
            "VirtualFrames",
            std::to_string(rounds)};
}

// A sample of one of its tasks, however much of the stack is missing.
inline bool is_in_task(const Stack &stack) {
    return stack.has("VirtualFrames.inlined") || stack.has("VirtualFrames.compiled") ||
           stack.has("VirtualFrames.interpreted") || stack.has("VirtualFrames.spin") ||
           stack.has("[frozen frames]");
}

// The samples of its tasks, from a command line of java that takes further arguments. They start
// once the tool samples: under `record -- java`, the first may run before it has HotSpot's layout.
inline Folded record_virtual_frames(const Args &java, int rounds, const RunOptions &how = {}) {
    require_root();
    Process jvm(java + Args{agentpath(), "-Dawait=true"} + virtual_frames(rounds));
    jvm.wait_for("ready");
    Process tool({perfmap(), "record", "-p", jvm.pid_text(), "-F", "999", "--format", "folded"},
                 how);
    tool.wait_for("sampling until");
    EXPECT_EQ(jvm.wait().status, 0) << jvm.err();
    Result result = tool.wait();
    EXPECT_EQ(result.status, 0) << result.err;
    return Folded(result.out).where(is_in_task);
}

// From the virtual thread's own root through its task, and then every level down to the leaf.
inline bool is_exact_task(const Stack &stack) {
    std::vector<std::string> names = java_frames(stack);
    auto at = std::find_if(names.begin(), names.end(),
                           [](auto &name) { return contains(name, "VirtualFrames"); });
    if (!is_whole(stack) || stack.has("[frozen") || stack.has("ForkJoinWorkerThread.run") ||
        at == names.end() || !stack.has("VirtualThread.run") || !contains(*at, ".run")) {
        return false;
    }
    std::string task = at->substr(0, at->rfind('.'));
    const Args level{"VirtualFrames.interpreted", "VirtualFrames.compiled",
                     "VirtualFrames.inlined"};
    size_t frames = 0;
    for (at++; at != names.end() && *at == level[frames % level.size()]; at++) {
        frames++;
    }
    size_t to_bottom = level.size() * (contains(task, "Deep") ? 40 : 5);
    size_t to_middle = to_bottom - 3 * level.size();
    if (at == names.end()) {
        return frames <= to_bottom;
    }
    if (*at == task + ".bottom" || contains(*at, "LockSupport.parkNanos")) {
        return frames == to_bottom;
    }
    return (*at == task + ".middle" || *at == "java.lang.Thread.yield") && frames == to_middle;
}

// The carrier's frames, then the gap, and then nothing of the carrier.
inline bool has_marked_gap(const Stack &stack) {
    return is_whole(stack) && stack.has("ForkJoinWorkerThread.run") &&
           stack.has_call("Continuation.run", "[frozen frames]");
}
