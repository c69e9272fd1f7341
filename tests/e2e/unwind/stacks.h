// Measures of how whole and true a profile's stacks are.
#pragma once

#include "support/support.h"

#include <iostream>

// perf's flags for stack copies of `size` bytes, with a ring that loses none.
inline Args stack_copies(int size = 16384) {
    return {"--call-graph", "dwarf," + std::to_string(size), "-m", "2048"};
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

// Prints the figure, which doc/accuracy.md quotes, and on failure the stacks that are not right.
inline void expect_share(const std::string &what, const Folded &profile,
                         const Folded::Predicate &is_right, double least) {
    double share = profile.share(is_right);
    std::cout << what << ": " << 100 * share << "% of " << profile.total() << " samples\n";
    EXPECT_GE(share, least) << what << "\n" << profile.where(std::not_fn(is_right));
}
