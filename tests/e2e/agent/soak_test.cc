// The agent beside another one, in a JVM that unloads, deoptimises and redefines without rest.
// PERFMAP_SOAK_ROUNDS makes each run longer.
#include "checks.h"

#include <csignal>
#include <unistd.h>

#include "perfmap/options.h"

namespace {

const char *soak_rounds(const char *otherwise) {
    const char *rounds = getenv("PERFMAP_SOAK_ROUNDS");
    return rounds != nullptr ? rounds : otherwise;
}

// A `perfmap record` that has begun to sample.
class EventRecorder : public Process {
  public:
    EventRecorder(const Process &jvm, const Args &options, const std::string &output)
        : Process(Args{perfmap(), "record", "-p", jvm.pid_text(), "-o", output} + options) {
        wait_for("sampling until");
    }

    void finish() {
        signal(SIGINT);
        Result result = wait();
        EXPECT_EQ(result.status, 0) << result;
    }
};

bool has_a_job(const Process &jvm) {
    std::string maps = read_file("/proc/" + jvm.pid_text() + "/maps");
    return contains(maps, "memfd:perfmap-") ||
           !threads_named(jvm.pid(), "perfmap-events").empty() ||
           !threads_named(jvm.pid(), "perfmap-trace").empty();
}

// Recorders come, overlap, and end in every way, while Turmoil runs with `contend`.
void come_and_go_with_events(Process &jvm, const std::string &names) {
    require_perf();
    TempDir dir;
    const Args events = {"-e", names};
    const Args during = {"-e", "lock", "--during", "Contention$Task.run"};

    EventRecorder first(jvm, events, dir / "first.txt");
    EventRecorder second(jvm, during, dir / "second.txt");
    await_rounds(jvm, 3);
    first.finish();
    await_rounds(jvm, 1);
    second.finish();
    EXPECT_THAT(read_file(dir / "first.txt"), HasSubstr("Contention$Task.run"));
    EXPECT_THAT(read_file(dir / "second.txt"), HasSubstr("Contention$Task.run"));

    EventRecorder killed(jvm, events + Args{"--during", "Contention$Task.run"}, dir / "killed.txt");
    await_rounds(jvm, 1);
    killed.signal(SIGKILL);
    EXPECT_TRUE(wait_until([&] { return !has_a_job(jvm); }));

    EventRecorder detached(jvm, events, dir / "detached.txt");
    await_rounds(jvm, 1);
    run_ok({perfmap(), "detach", jvm.pid_text()});
    EXPECT_TRUE(wait_until([&] { return !has_a_job(jvm); }));
    detached.finish();
}

class Soak : public JdkTest {
  protected:
    bool accepts(const Args &flags) const {
        return run(jdk.java(flags + Args{"-version"})).status == 0;
    }

    void soak(const Args &flags, bool with_peer = true) const {
        SCOPED_TRACE(join(flags, " "));
        Args program{agentpath("journal_limit=1"), "-Xmx64m", "Turmoil", soak_rounds("10")};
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

// A launch, renewals, events, detaches, attaches and an exit, with a sanitizer's runtime in the
// JVM.
void run_sanitized(const std::string &runtime, const std::string &events, const Args &environment,
                   const Args &flags) {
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
                   "ballast",
                   "contend"};
    // Without address randomisation, the JVM's mappings stay clear of the runtime's.
    Process jvm(Args{"setarch", "-R", "env", "LD_PRELOAD=" + paths[0]} + environment +
                require_jdk(17).java(flags + arguments));
    for (const char *options : {"detach", "", "msig", "detach", "journal_limit=1"}) {
        await_rounds(jvm, 2);
        ASSERT_THAT(load_agent(jvm.pid(), options, paths[1]),
                    testing::AnyOf(PM_ATTACH_OK, PM_ATTACH_ALREADY));
    }
    come_and_go_with_events(jvm, events);
    ASSERT_EQ(load_agent(jvm.pid(), "journal_limit=1", paths[1]), PM_ATTACH_OK);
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

TEST_P(Soak, EventsComeAndGoUnderLoad) {
    Process jvm(jdk.java({"-Xcheck:jni", "-Xmx64m", peer_agent("redefine"), "Turmoil", "0",
                          "redefine", "contend"}),
                {.timeout = 3600});
    await_rounds(jvm, 2);
    size_t quiet = jvm.out().size(); // JDK 8's launcher itself draws warnings
    for (int rounds = 0; rounds < std::stoi(soak_rounds("10")) && !HasFailure(); rounds += 10) {
        come_and_go_with_events(jvm, jdk.version > 8 ? "alloc,live,lock,native-memory,wall"
                                                     : "lock,native-memory,wall");
    }
    Result result = jvm.wait();
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out.substr(quiet), Not(HasSubstr("WARNING")));
    EXPECT_THAT(result.err, Not(HasSubstr("perfmap: ")));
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
    run_sanitized("asan", "alloc,live,lock,native-memory,wall",
                  {"ASAN_OPTIONS=handle_segv=0:detect_leaks=0"}, {});
}

TEST(Sanitizers, Thread) {
    // A new thread calls realloc before this runtime knows the thread, and the runtime would crash
    // in the hook of native-memory.
    run_sanitized(
        "tsan", "alloc,live,lock,wall",
        {"TSAN_OPTIONS=handle_segv=0:ignore_noninstrumented_modules=1:detect_deadlocks=0:"
         "report_signal_unsafe=0:report_mutex_bugs=0:report_thread_leaks=0"},
        {"-Xmx64m", "-Xshare:off", "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"});
}
