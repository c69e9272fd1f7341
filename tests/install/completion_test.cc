// Shell completion, called the way bash calls it.
#include "support/support.h"

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

namespace {

// What is offered for the last of `words`.
std::vector<std::string> complete(const Args &words) {
    const char *script = R"(
        . "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _perfmap
        for word in "${COMPREPLY[@]}"; do echo "$word"; done)";
    Args shell{"bash", "-c", script, source_path("tools/packaging/perfmap.bash"), perfmap()};
    return split(run_ok(shell + words).out);
}

} // namespace

TEST(Completion, OffersCommands) {
    EXPECT_THAT(complete({"re"}), ElementsAre("record", "resolve"));
}

TEST(Completion, OffersEachCommandsOptions) {
    EXPECT_THAT(complete({"resolve", "--no-i"}), ElementsAre("--no-inline"));
    EXPECT_THAT(complete({"record", "-"}), Contains("--save"));
    EXPECT_THAT(complete({"resolve", "-"}), Not(Contains("--save")));
}

TEST(Completion, OffersValues) {
    EXPECT_THAT(complete({"resolve", "--format", "h"}), ElementsAre("html"));
    EXPECT_THAT(complete({"resolve", "--weight", "="}), ElementsAre("samples", "period"));
    EXPECT_THAT(complete({"resolve", "--format", "=", "s"}), ElementsAre("svg"));
}

TEST(Completion, OffersRunningJvms) {
    Process jvm(default_jdk().java({"Spin", "600000"}));
    jvm.wait_for("ready");
    EXPECT_THAT(complete({"record", "-p", ""}), Contains(jvm.pid_text()));
    EXPECT_THAT(complete({"attach", ""}), Contains(jvm.pid_text()));
}

TEST(Completion, LeavesFilesAndTheProfiledCommandToTheShell) {
    EXPECT_THAT(complete({"resolve", "-i", ""}), IsEmpty());
    EXPECT_THAT(complete({"record", "--", "java", "-"}), IsEmpty());
}
