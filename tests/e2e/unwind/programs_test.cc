// Real programs, started without frame pointers so that only the walker can give their stacks.
#include "stacks.h"

namespace {

const Args &jvm_flags() {
    static const Args flags{agentpath(), "-XX:-PreserveFramePointer"};
    return flags;
}

// The share of interpreted frames that have a name, in a profile made with --tiers.
double named_share(const Folded &folded) {
    double named = 0;
    double unnamed = 0;
    for (const Stack &stack : folded.stacks) {
        for (const std::string &frame : stack.frames) {
            unnamed += contains(frame, "[interpreted]") ? static_cast<double>(stack.weight) : 0;
            named += contains(frame, "_[0]") ? static_cast<double>(stack.weight) : 0;
        }
    }
    std::cout << "interpreted frames: " << named << " named, " << unnamed << " not\n";
    return named / (named + unnamed);
}

void expect_whole_stacks(const Args &command, const Args &threads) {
    Folded folded =
        record_command(command, {"-F", "999", "--threads", "--tiers"})
            .where([&](const Stack &stack) {
                return std::any_of(threads.begin(), threads.end(), [&](const std::string &name) {
                    return contains(stack.frames.at(1), name);
                });
            });
    expect_share("whole", folded, is_whole, 0.995);
    EXPECT_GE(named_share(folded), 0.999) << folded.with("[interpreted]");
}

class H2 : public JdkTest {};
class Tomcat : public JdkTest {};

} // namespace

// Debian builds both for Java 11.
PM_ON_JDKS(H2, 11);
PM_ON_JDKS(Tomcat, 11);

TEST(Javac, HasWholeNamedStacks) {
    TempDir output;
    expect_whole_stacks(javac_workload(jvm_flags(), output.path(), "org/w3c/dom"), {"[main]"});
}

TEST_P(H2, HasWholeNamedStacks) {
    expect_whole_stacks(h2_workload(jvm_flags(), 3000, jdk), {"[main]"});
}

TEST_P(Tomcat, HasWholeNamedStacks) {
    expect_whole_stacks(tomcat_workload(jvm_flags(), 3000, jdk), {"[main]", "[http-", "[client"});
}
