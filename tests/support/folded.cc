#include "support/folded.h"

#include <algorithm>
#include <glib.h>
#include <ostream>
#include <stdexcept>

#include "support/files.h"

namespace support {

bool Stack::has(const std::string &part) const {
    return std::any_of(frames.begin(), frames.end(),
                       [&](const std::string &frame) { return contains(frame, part); });
}

bool Stack::has_call(const std::string &caller, const std::string &callee) const {
    for (size_t i = 1; i < frames.size(); i++) {
        if (contains(frames[i - 1], caller) && contains(frames[i], callee)) {
            return true;
        }
    }
    return false;
}

std::string Stack::text() const {
    return join(frames, ";");
}

Folded::Folded(const std::string &text) {
    for (const std::string &line : split(text)) {
        size_t space = line.rfind(' ');
        guint64 weight = 0;
        if (space == 0 || space == std::string::npos ||
            !g_ascii_string_to_unsigned(&line[space + 1], 10, 0, G_MAXUINT64, &weight, nullptr)) {
            throw std::runtime_error("not a folded line: " + line);
        }
        stacks.push_back({split(line.substr(0, space), ';'), weight});
    }
}

uint64_t Folded::total() const {
    uint64_t sum = 0;
    for (const Stack &stack : stacks) {
        sum += stack.weight;
    }
    return sum;
}

Folded Folded::where(const Predicate &keep) const {
    Folded kept;
    std::copy_if(stacks.begin(), stacks.end(), std::back_inserter(kept.stacks), keep);
    return kept;
}

Folded Folded::with(const std::string &part) const {
    return where([&](const Stack &stack) { return stack.has(part); });
}

double Folded::share(const Predicate &counts) const {
    if (total() == 0) {
        throw std::runtime_error("a share of no samples");
    }
    return static_cast<double>(where(counts).total()) / static_cast<double>(total());
}

double Folded::share(const std::string &part) const {
    return share([&](const Stack &stack) { return stack.has(part); });
}

double Folded::leaf_share(const std::string &part) const {
    return share([&](const Stack &stack) { return contains(stack.frames.back(), part); });
}

std::ostream &operator<<(std::ostream &stream, const Folded &folded) {
    std::vector<const Stack *> heaviest;
    for (const Stack &stack : folded.stacks) {
        heaviest.push_back(&stack);
    }
    std::sort(heaviest.begin(), heaviest.end(),
              [](const Stack *a, const Stack *b) { return a->weight > b->weight; });
    heaviest.resize(std::min<size_t>(heaviest.size(), 10));
    stream << "total " << folded.total() << "\n";
    for (const Stack *stack : heaviest) {
        stream << stack->text() << " " << stack->weight << "\n";
    }
    return stream;
}

} // namespace support
