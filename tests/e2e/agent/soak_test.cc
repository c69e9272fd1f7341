// The agent beside another one, in a JVM that unloads, deoptimises and redefines without rest.
// PERFMAP_SOAK_ROUNDS makes each run longer.
#include "checks.h"

#include <unistd.h>

#include "perfmap/options.h"

namespace {

class Soak : public JdkTest {
  protected:
    bool accepts(const Args &flags) const {
        return run(jdk.java(flags + Args{"-version"})).status == 0;
    }

    void soak(const Args &flags, bool with_peer = true) const {
        SCOPED_TRACE(join(flags, " "));
        const char *rounds = getenv("PERFMAP_SOAK_ROUNDS");
        Args program{agentpath("journal_limit=1"), "-Xmx64m", "Turmoil",
                     rounds != nullptr ? rounds : "10"};
        Process jvm(jdk.java(with_peer
                                 ? flags + Args{peer_agent("redefine")} + program + Args{"redefine"}
                                 : flags + program),
                    {.timeout = 3600});
        Result result = jvm.wait();
        ASSERT_EQ(result.status, 0) << result;
        EXPECT_THAT(result.err, Not(HasSubstr("perfmap: ")));
        Journal journal(journal_path(jvm.pid()));
        size_t named = 0;
        for (const MapLine &line : read_map(map_path(jvm.pid()))) {
            std::vector<std::string> frames = journal.frames(line.start);
            if (line.name.rfind("LRound", 0) == 0 && !frames.empty()) {
                EXPECT_THAT(frames[0], HasSubstr(line.name.substr(1, line.name.find(';') - 1)));
            }
            named += frames.size();
        }
        EXPECT_GT(named, 10);
        EXPECT_EQ(journal.warnings(), "");
    }
};
PM_ON_JDKS(Soak, 8);

// A launch, renewals, detaches, attaches and an exit, with a sanitizer's runtime in the JVM.
void run_sanitized(const std::string &runtime, const Args &environment, const Args &flags) {
    std::string list = build_path("tests/agent_" + runtime + ".txt");
    if (!exists(list)) {
        skip("the compiler has no shared lib" + runtime);
    }
    std::vector<std::string> paths = split(read_file(list));
    Args arguments{"-agentpath:" + paths[1] + "=journal_limit=1,unfoldall",
                   peer_agent("redefine"),
                   "Turmoil",
                   "0",
                   "redefine",
                   "ballast"};
    // Without address randomisation, the JVM's mappings stay clear of the runtime's.
    Process jvm(Args{"setarch", "-R", "env", "LD_PRELOAD=" + paths[0]} + environment +
                require_jdk(17).java(flags + arguments));
    for (const char *options : {"detach", "", "msig", "detach", "journal_limit=1"}) {
        await_rounds(jvm, 2);
        ASSERT_THAT(load_agent(jvm.pid(), options, paths[1]),
                    testing::AnyOf(PM_ATTACH_OK, PM_ATTACH_ALREADY));
    }
    unlink(journal_path(jvm.pid()).c_str());
    ASSERT_TRUE(gets(journal_path(jvm.pid()), "LTurmoil;"));
    await_rounds(jvm, 10);
    Result result = jvm.wait();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
}

} // namespace

TEST_P(Soak, EveryCollector) {
    int collectors = 0;
    for (const char *collector :
         {"Serial", "Parallel", "ConcMarkSweep", "G1", "Z", "Shenandoah", "Epsilon"}) {
        Args flags{"-XX:+UnlockExperimentalVMOptions", "-XX:+Use" + std::string(collector) + "GC"};
        bool runs_out =
            collector == std::string("Epsilon") && getenv("PERFMAP_SOAK_ROUNDS") != nullptr;
        if (!runs_out && accepts(flags)) {
            soak(flags);
            collectors++;
        }
    }
    EXPECT_GE(collectors, 4);
}

TEST_P(Soak, WithAndWithoutClassDataSharing) {
    Args archive{"-XX:+UnlockDiagnosticVMOptions", "-XX:SharedArchiveFile=" + dir / "classes.jsa"};
    run_ok(Args{jdk.tool("java")} + archive + Args{"-Xshare:dump"});
    soak(archive + Args{"-Xshare:on"}, jdk.version > 8); // JDK 8 does not share beside the peer
    soak({"-Xshare:off"});
}

TEST(AotCache, ItsClassesAreNamed) {
    Jdk jdk = require_jdk(25);
    TempDir dir;
    run_ok({jdk.tool("jar"), "cf", dir / "app.jar", "-C", workload_classes(), "."});
    Args program{"-cp", dir / "app.jar", "-Xbatch", "Turmoil", "5"};
    run_ok(Args{jdk.tool("java"), "-XX:AOTCacheOutput=" + dir / "app.aot"} + program);
    Recording recording(
        Args{jdk.tool("java"), agentpath(), "-XX:AOTMode=on", "-XX:AOTCache=" + dir / "app.aot"} +
            program,
        {"--call-graph", "dwarf"});
    Folded stacks = recording.resolve({"--threads"});
    EXPECT_GT(stacks.with("[round-").share("Turmoil.spin"), 0.8) << stacks;
    EXPECT_EQ(judge(stacks, "round-", "Round").wrong, 0);
}

TEST(Sanitizers, AddressAndUndefinedBehaviour) {
    // The JVM needs SIGSEGV for itself, and never frees its own memory.
    run_sanitized("asan", {"ASAN_OPTIONS=handle_segv=0:detect_leaks=0"}, {});
}

TEST(Sanitizers, Thread) {
    run_sanitized(
        "tsan",
        {"TSAN_OPTIONS=handle_segv=0:ignore_noninstrumented_modules=1:detect_deadlocks=0:"
         "report_signal_unsafe=0:report_mutex_bugs=0:report_thread_leaks=0"},
        {"-Xmx64m", "-Xshare:off", "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"});
}
