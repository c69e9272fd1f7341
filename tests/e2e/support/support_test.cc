// The helpers on which the other tests rely.
#include <csignal>

#include "support/support.h"

TEST(Run, PassesInputAndEnvironmentAndKeepsBothOutputs) {
    Result result =
        run({"sh", "-c", "cat; echo $WORD >&2; exit 3"}, {.input = "in", .env = {"WORD=err"}});
    EXPECT_EQ(result.status, 3);
    EXPECT_EQ(result.out, "in");
    EXPECT_EQ(result.err, "err\n");
}

TEST(Run, ThrowsOnATimeout) {
    EXPECT_THROW(run({"sleep", "60"}, {.timeout = 0.1}), std::runtime_error);
}

TEST(Process, TakesItsDescendantsWithIt) {
    pid_t child = 0;
    {
        Process shell({"sh", "-c", "sleep 600 & echo started; wait"});
        shell.wait_for("started");
        child = shell.descendants().at(0);
    }
    EXPECT_TRUE(wait_until([&] { return !exists("/proc/" + std::to_string(child) + "/exe"); }));
}

TEST(Folded, GivesShares) {
    Folded folded("java;main;a b 3\njava;main 1\n");
    EXPECT_EQ(folded.total(), 4U);
    EXPECT_EQ(folded.share("a b"), 0.75);
    EXPECT_EQ(folded.leaf_share("main"), 0.25);
    EXPECT_THROW(folded.with("absent").share("main"), std::runtime_error);
}

class Workload : public JdkTest {};
PM_ON_JDKS(Workload, 8);

TEST_P(Workload, IsRecorded) {
    Recording recording(jdk.java({"Spin", "100"}));
    EXPECT_THAT(recording.result.out, HasSubstr("ready"));
    EXPECT_GT(recording.pid, 0);
    EXPECT_GT(perf_sample_count(recording.path), 0U);
}
