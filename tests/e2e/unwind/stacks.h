// Measures of how whole and true a profile's stacks are.
#pragma once

#include "support/support.h"

#include <iostream>

// perf's flags for stack copies of `size` bytes, with a ring that loses none.
inline Args stack_copies(int size = 16384) {
    return {"--call-graph", "dwarf," + std::to_string(size), "-m", "2048"};
}

// The profile that `perfmap record` makes of a command.
inline Folded record_command(const Args &command, const Args &options = {"-F", "999"},
                             const RunOptions &how = {}) {
    require_root();
    TempDir dir;
    run_ok(Args{perfmap(), "record", "-o", dir / "out.folded"} + options + Args{"--"} + command,
           how);
    return Folded(read_file(dir / "out.folded"));
}

// The names of the Java frames, outermost first and without their marks.
inline std::vector<std::string> java_frames(const Stack &stack) {
    std::vector<std::string> names;
    for (const std::string &frame : stack.frames) {
        size_t mark = frame.rfind("_[");
        if (mark != std::string::npos && frame.substr(mark) != "_[k]") {
            names.push_back(frame.substr(0, mark));
        }
    }
    return names;
}

inline bool is_whole(const Stack &stack) {
    return !stack.has("[truncated]") && !stack.has("[unknown") && !stack.has("[ambiguous]");
}

// Without the middle of long stacks.
inline Folded ends_of(Folded profile) {
    for (Stack &stack : profile.stacks) {
        if (stack.frames.size() > 10) {
            stack.frames.erase(stack.frames.begin() + 3, stack.frames.end() - 6);
            stack.frames[2] = "...";
        }
    }
    return profile;
}

// Prints the figure, which the manual quotes, and the stacks that are not right.
inline void expect_share(const std::string &what, const Folded &profile,
                         const Folded::Predicate &is_right, double least) {
    double share = profile.share(is_right);
    std::cout << what << ": " << 100 * share << "% of " << profile.total() << " samples\n";
    if (share < 1) {
        std::cout << "not so: " << ends_of(profile.where(std::not_fn(is_right)));
    }
    EXPECT_GE(share, least) << what;
}
