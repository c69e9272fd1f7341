// How events begin and end: refusals, tools that die or come in pairs, containers and intervals.
#include "e2e/events/scenes.h"

#include <csignal>
#include <fstream>

namespace fs = std::filesystem;

namespace {

const Args kAgentEvents = {"-e", "alloc,live,lock,native-memory", "-c", "16384"};

// The words of the libraries' data that point into the agent, as those of intercepted functions do.
size_t count_hooks(pid_t pid) {
    struct Range {
        uint64_t start, end;
    };
    std::string proc = "/proc/" + std::to_string(pid);
    Range agent_code = {};
    std::vector<Range> data;
    for (const std::string &line : split(read_file(proc + "/maps"))) {
        Range range = {std::stoull(line, nullptr, 16),
                       std::stoull(line.substr(line.find('-') + 1), nullptr, 16)};
        if (contains(line, "libperfmap") && contains(line, " r-xp ")) {
            agent_code = range;
        } else if ((contains(line, "libproblems") || contains(line, "/libc.so")) &&
                   (contains(line, " r--p ") || contains(line, " rw-p "))) {
            data.push_back(range);
        }
    }
    std::ifstream memory(proc + "/mem", std::ios::binary);
    size_t count = 0;
    for (Range range : data) {
        std::vector<uint64_t> words((range.end - range.start) / sizeof(uint64_t));
        memory.seekg(static_cast<std::streamoff>(range.start));
        memory.read(reinterpret_cast<char *>(words.data()),
                    static_cast<std::streamsize>(range.end - range.start));
        count += std::count_if(words.begin(), words.end(), [&](uint64_t word) {
            return word >= agent_code.start && word < agent_code.end;
        });
    }
    return count;
}

TEST(Sessions, Jdk8RefusesToSampleTheHeap) {
    Jdk jdk = require_jdk(8);
    TempDir dir;
    Args record = {perfmap(), "record", "-o", dir / "out.txt"};
    Stage stage(jdk.java(problems({})));
    for (const Args &rest : {Args{"-e", "alloc", "-p", stage.process.pid_text()},
                             Args{"-e", "lock,live", "--"} + jdk.java(problems({}))}) {
        Result result = run(record + rest);
        EXPECT_EQ(result.status, 1) << result;
        EXPECT_THAT(result.err, HasSubstr("need JDK 11 or later"));
    }
    EXPECT_TRUE(wait_until([&] { return !stage.has_events(); }));
    stage.play("collect");
}

TEST(Sessions, LiveSaysWhenNoCollectionRan) {
    TempDir dir;
    Result result =
        run(Args{perfmap(), "record", "-e", "alloc,live", "-o", dir / "out.txt", "--"} +
            default_jdk().java(problems({"-XX:+UseSerialGC", "-Xmn480m", "-Xms512m"}, {"live"})));
    EXPECT_THAT(result.err, HasSubstr("no garbage collection followed"));
}

TEST(Sessions, AKilledToolLeavesNothingRunning) {
    require_perf();
    Stage stage(default_jdk().java(problems({agentpath()}, {"native-memory"})));
    size_t hooks = count_hooks(stage.pid);
    {
        Capture killed(kAgentEvents, stage);
        EXPECT_TRUE(stage.has_events());
        EXPECT_GT(count_hooks(stage.pid), hooks);
        stage.play("live lock");
        killed.process.signal(SIGKILL);
    }
    ASSERT_TRUE(wait_until([&] { return !stage.has_events(); }));
    EXPECT_EQ(count_hooks(stage.pid), hooks);

    Capture after({"-e", "cpu,off-cpu"}, stage);
    stage.play("alloc lock");
    after.finish();
    Folded parks = after.event("off-cpu").with("Problems.writeLedger").with("Unsafe.park");
    EXPECT_EQ(parks.share("timed_park"), 0) << parks;
    EXPECT_EQ(after.event("cpu").with("pm_allocations_on_sample").total(), 0U);
}

// At this interval the samples would fill the ring four times.
TEST(Sessions, AToolThatFallsBehindGetsFewerSamplesAndTheRightAmounts) {
    Stage stage(default_jdk().java(problems({})));
    Capture recording({"-e", "alloc", "-c", "8192"}, stage);
    recording.process.signal(SIGSTOP);
    stage.play("alloc alloc");
    recording.process.signal(SIGCONT);
    recording.finish();
    EXPECT_THAT(recording.result.err, HasSubstr(" 0 lost"));
    auto bytes = static_cast<double>(recording.event("alloc").with("Problems.alloc").total());
    EXPECT_NEAR(bytes / 2 / (2 * truth(stage.process.out(), "wasteSmall")), 1, 0.1);
}

TEST(Sessions, AStoppedToolHoldsNothingUpAndShowsNoFalseLeak) {
    Stage stage(default_jdk().java(problems({})));
    Capture recording({"-e", "alloc,native-memory", "-c", "256"}, stage);
    recording.process.signal(SIGSTOP);
    stage.play("alloc alloc native-memory");
    recording.process.signal(SIGCONT);
    stage.play("native-memory");
    recording.finish();
    EXPECT_THAT(recording.result.err, testing::ContainsRegex("[1-9][0-9]* lost"));
    EXPECT_EQ(recording.event("native-memory").with("Java_Problems_churn").total(), 0U);
}

TEST(Sessions, TwoToolsWatchOneJvm) {
    Stage stage(default_jdk().java(problems({})));
    Capture first({"-e", "alloc,lock", "-c", "4194304"}, stage);
    Capture second(kAgentEvents, stage);
    stage.play("alloc lock");
    first.finish();
    for (const char *method : {"wasteSmall", "wasteLarge"}) {
        expect_truth(first.event("alloc"), stage.process.out(), method);
    }
    expect_truth(first.event("lock"), stage.process.out(), "writeLedger");

    stage.play("live collect native-memory");
    second.finish();
    expect_truth(second.event("lock"), stage.process.out(), "writeLedger");
    expect_truth(second.event("live"), stage.process.out(), "hoard");
    expect_truth(second.event("native-memory"), stage.process.out(), "leakBlocks");
}

TEST(Sessions, DetachingTheAgentEndsThem) {
    Stage stage(default_jdk().java(problems({})));
    Capture recording(kAgentEvents, stage);
    stage.play("alloc");
    run_ok({perfmap(), "detach", stage.process.pid_text()});
    EXPECT_TRUE(wait_until([&] { return !stage.has_events(); }));
    recording.finish();
    EXPECT_THAT(recording.result.err, HasSubstr("was detached"));
    expect_truth(recording.event("alloc"), stage.process.out(), "wasteSmall");
}

TEST(Sessions, AnObjectThatSurvivesIntervalsLaterBelongsToItsAllocation) {
    TempDir dir;
    Args flags = {"-XX:+UseSerialGC", "-Xmn600m", "-Xmx1g"}; // room for all until `collect`
    Result result =
        run_ok(Args{perfmap(), "record", "-e", "live", "-c", "16384", "--during", "Problems.hoard",
                    "--every", "0.5", "-o", dir / "out.folded", "--"} +
               default_jdk().java(problems(flags, {"live", "wall", "collect"})));
    expect_truth(Folded(run_ok({perfmap(), "resolve", "-i", dir.path()}).out), result.out, "hoard");
}

TEST(Sessions, IntervalsAddUpToTheWhole) {
    TempDir dir;
    Result result =
        run_ok(Args{perfmap(), "record", "-e", "native-memory", "-c", "16384", "--every", "1", "-o",
                    dir / "out.folded", "--"} +
               default_jdk().java(problems({}, {"native-memory", "wall", "native-memory"})));
    std::string all;
    size_t files = 0;
    for (const auto &entry : fs::directory_iterator(dir.path())) {
        all += read_file(entry.path());
        files++;
    }
    EXPECT_GT(files, 1U);
    auto leaked = static_cast<double>(Folded(all).with("Problems.leakBlocks").total());
    EXPECT_NEAR(leaked / truth(result.out, "leakBlocks"), 2, 0.2);
}

// Neither user has any capability, and the JVM has its own processes, files and clock.
TEST(Sessions, NeedNoPrivilegeInAContainer) {
    require_root();
    TempDir root;
    TempDir tools;
    fs::permissions(tools.path(), fs::perms::others_exec, fs::perm_options::add);
    fs::copy(perfmap(), tools.path());
    fs::copy(agent(), tools.path());
    Args nobody = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
    Args container = Args{"unshare", "--mount", "--pid", "--fork", "--kill-child"} +
                     Args{"--time", "--monotonic", "100000"} +
                     Args{"sh",
                          source_path("tests/e2e/live/container.sh"),
                          root.path(),
                          default_jdk().home,
                          workload_classes(),
                          ""};
    Stage stage(container + nobody + Args{"/jdk/bin/java", "-cp", "/classes"} +
                problems({"-Djava.library.path=/classes"}));
    Capture recording(kAgentEvents, stage, nobody + Args{tools / "perfmap"});
    stage.play("live alloc collect lock native-memory");
    recording.finish();
    std::string output = stage.process.out();
    expect_truth(recording.event("alloc", {"--threads"}).with("[main]"), output, "wasteSmall");
    expect_truth(recording.event("live"), output, "hoard");
    expect_truth(recording.event("lock", {"--threads"}).with("[pool-1-thread-"), output,
                 "payAtTill");
    expect_truth(recording.event("native-memory"), output, "leakBlocks");
}

} // namespace
