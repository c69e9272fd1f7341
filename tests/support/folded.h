// Folded stacks, parsed for assertions. Frames are matched by a part of their name.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace support {

struct Stack {
    std::vector<std::string> frames; // Root first.
    uint64_t weight = 0;

    bool has(const std::string &part) const;
    // A frame that matches `caller` is directly followed by one that matches `callee`.
    bool has_call(const std::string &caller, const std::string &callee) const;
    // The frames, joined by ';'.
    std::string text() const;
};

struct Folded {
    using Predicate = std::function<bool(const Stack &)>;

    std::vector<Stack> stacks;

    Folded() = default;
    // Throws on a line that is not "frame;frame WEIGHT".
    explicit Folded(const std::string &text);

    uint64_t total() const;
    Folded where(const Predicate &keep) const;
    // The stacks that have such a frame.
    Folded with(const std::string &part) const;

    // Fractions of the total. An empty profile throws, so that it cannot pass an upper bound.
    double share(const Predicate &counts) const;
    double share(const std::string &part) const;
    double leaf_share(const std::string &part) const;
};

// The heaviest stacks, for failure messages.
std::ostream &operator<<(std::ostream &stream, const Folded &folded);

} // namespace support
