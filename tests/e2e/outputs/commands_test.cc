// The profile options and `perfmap diff`, from the command line.
#include "readers.h"

#include <sched.h>

using testing::ContainsRegex;
using testing::StartsWith;

class Options : public testing::Test {
  protected:
    Result resolve(const Args &options) const {
        return run(Args{perfmap(), "resolve", "-i", input} + options, {.directory = dir.path()});
    }

    // Runs a shell command, in which $0 is perfmap and $1 the input.
    Result shell(const std::string &command) const {
        return run({"bash", "-o", "pipefail", "-c", command, perfmap(), input},
                   {.directory = dir.path()});
    }

    TempDir dir;
    std::string stacks = "java;a.B.run_[j] 3\njava;a.B.run_[j];c.D.größe_[i] 2\njava;read_[k] 5\n";
    std::string input = dir.write("in.folded", stacks);
};

TEST_F(Options, TheFormatFollowsTheExtensionUnlessItIsNamed) {
    const std::pair<const char *, const char *> starts[] = {
        {"a.folded", "java;"},   {"a.html", "<!DOCTYPE html>"},
        {"A.SVG", "<?xml"},      {"a.pb.gz", "\x1f\x8b"},
        {"a.txt", "10 samples"}, {"a.other", "java;"},
        {"a.jfr", "FLR"},        {"a.otlp", "\n"}};
    for (auto [name, start] : starts) {
        Result result = resolve({"-o", name});
        EXPECT_EQ(result.out, "");
        EXPECT_THAT(result.err,
                    HasSubstr("10 samples; unit: samples\nperfmap: 0 lost, 0.0% unknown"));
        EXPECT_THAT(read_file(dir / name), StartsWith(start));
    }
    resolve({"-o", "b.html", "--format", "folded"});
    EXPECT_EQ(read_file(dir / "b.html"), stacks);
}

TEST_F(Options, AWrongValueIsAnErrorOfUsageThatNamesItsOption) {
    for (const Args &wrong :
         {Args{"--format", "png"}, Args{"--weight", "heavy"}, Args{"--from", "1,5"},
          Args{"--from", "nan"}, Args{"--to", "-1"}, Args{"--to", "0"},
          Args{"--to", "1", "--from", "2"}, Args{"--top", "many"}, Args{"--include", ""}}) {
        Result result = resolve(wrong);
        EXPECT_EQ(result.status, 2) << result;
        EXPECT_THAT(result.err, HasSubstr(wrong[0]));
        EXPECT_EQ(result.out, "");
    }
    EXPECT_THAT(resolve({"--symfs", "nowhere"}).err, HasSubstr("--symfs nowhere: No such file"));
}

TEST_F(Options, FiltersWorkInAnyLocaleAndAreReported) {
    Result result =
        shell("LC_ALL=C $0 resolve -i $1 --include größe --include '_[k]' --exclude read");
    EXPECT_EQ(result.out, "java;a.B.run_[j];c.D.größe_[i] 2\n");
    EXPECT_THAT(result.err, HasSubstr("left out 8 of 10 samples"));
}

TEST_F(Options, ABadOutputIsRefusedBeforeTheInputIsRead) {
    Result result = run({perfmap(), "resolve", "-i", dir / "missing", "-o", dir / "no/out.html"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("no/out.html: No such file"));
}

TEST_F(Options, NeitherTheInputNorAnOldResultIsLost) {
    EXPECT_THAT(resolve({"-o", "./in.folded", "--format", "text"}).err,
                HasSubstr("would replace the input"));
    EXPECT_EQ(run({perfmap(), "resolve", "-i", dir / "missing", "-o", input}).status, 1);
    EXPECT_EQ(read_file(input), stacks);
}

TEST_F(Options, StandardOutputMayBeNamedOrFull) {
    EXPECT_EQ(shell("{ echo first; $0 resolve -i $1 -o /dev/stdout; } >out; cat out").out,
              "first\n" + stacks);
    Result full = shell("$0 resolve -i $1 >/dev/full");
    EXPECT_EQ(full.status, 1);
    EXPECT_THAT(full.err, HasSubstr("standard output: No space left"));
}

TEST_F(Options, AClosedPipeIsQuiet) {
    Result result = shell("seq -f 'java;a_long_name_%.0f 1' 300000 | $0 resolve -i - | head -n 1");
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.out, "java;a_long_name_1 1\n");
    EXPECT_THAT(result.err, Not(HasSubstr("pipe")));
}

TEST_F(Options, FoldedInputKeepsItsLinesAndTiers) {
    std::string detailed = "java;a.B.run:3_[j] 1\njava;a.B.run:3_[0] 2\njava;a.B.run:4_[1] 4\n";
    dir.write("in.folded", detailed);
    EXPECT_EQ(resolve({}).out, detailed);
    EXPECT_THAT(resolve({"--format", "text"}).out, ContainsRegex("7  a.B.run\n$"));
}

using Diff = Options;

TEST_F(Diff, AMethodIsTheSameHoweverItRanAndWhoeverFoldedIt) {
    dir.write("other", "java;a.B.run 30\njava;a.B.run_[0];c.D.größe_[j] 20\njava;read_[k] 50\n");
    EXPECT_EQ(shell("$0 diff - $1 <other").out,
              "java;a.B.run_[j] 3 3\njava;a.B.run_[j];c.D.größe_[j] 2 2\njava;read_[k] 5 5\n");
}

TEST_F(Diff, RefusesWhatItCannotDo) {
    EXPECT_EQ(shell("$0 diff $1").status, 2);
    EXPECT_EQ(shell("$0 diff - -").status, 2);
    EXPECT_EQ(shell("$0 diff $1 $1 -o out.pb.gz").status, 2);
    EXPECT_EQ(shell("$0 diff missing $1 -o $1").status, 2);
    EXPECT_THAT(shell("$0 diff $1 missing").err, HasSubstr("missing"));
    EXPECT_THAT(shell("$0 diff $1 $1 --include nothing").err,
                HasSubstr("no samples to compare after filtering"));
}

// Each stage is compiled once, before it first runs: a warm-up would differ from run to run.
static Args stages(const std::string &percent_slower) {
    return default_jdk().java(
        {agentpath(), "-Xcomp", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet",
         "-XX:CompileCommand=compileonly,Stages::*", "-XX:CompileCommand=dontinline,Stages::*",
         "Stages", "2500", percent_slower});
}

// Only the job's user time is compared, because the kernel's work and the JVM's start truly differ
// between runs. The stages take turns, so a change in the machine's speed slows them all alike.
TEST(RealProfile, TwoRunsDifferByNoiseAndAPlantedRegressionRanksFirst) {
    Args flags{"-g", "-e", "cpu-clock:u", "-F", "9999"};
    Recording first(stages("0"), flags);
    Recording again(stages("0"), flags);
    Recording slower(stages("10"), flags);
    auto table = [&](const Recording &after) {
        return run_ok({perfmap(), "diff", first.path, after.path, "--include", "Stages.serve",
                       "--format", "text"})
            .out;
    };
    std::string same = table(again);
    std::string changed = table(slower);
    EXPECT_THAT(same, HasSubstr("No change is larger than sampling noise."));
    EXPECT_THAT(changed, ContainsRegex("METHOD\n[^\n]* Stages.price\n")) << changed;
}

TEST(RealProfile, EveryFormatHasTheSameTotalAndTheSameBytesOnOneCore) {
    Recording recording(h2_workload({agentpath()}, 2500));
    uint64_t samples = perf_sample_count(recording.path);
    auto write = [&](const std::string &name) {
        Args command{perfmap(),  "resolve", "-i", recording.path,
                     "--weight", "samples", "-o", recording.dir / name};
        run_ok(Args{"taskset", "-c", std::to_string(sched_getcpu())} + command);
        std::string alone = read_file(command.back());
        run_ok(command);
        EXPECT_TRUE(read_file(command.back()) == alone) << name;
        return alone;
    };
    std::string folded = write("p.folded");
    EXPECT_EQ(Folded(folded).total(), samples);
    EXPECT_EQ(flamegraph_total(folded), samples);
    EXPECT_EQ(number_after(write("p.svg"), "<title>all ("), samples);
    std::string text = write("p.txt");
    EXPECT_EQ(std::stoull(text), samples);

    write("p.pb.gz");
    std::string profile = recording.dir / "p.pb.gz";
    EXPECT_EQ(pprof_total(profile), samples);
    EXPECT_THAT(pprof({"-raw"}, profile),
                ContainsRegex("PeriodType: cpu nanoseconds.*java.util[^ ]* [^ ]*[.]java:[1-9]"));
    EXPECT_THAT(pprof({"-tags"}, profile), ContainsRegex("thread: .*: main\n"));
    run_ok({perfmap(), "resolve", "-i", recording.path, "--weight", "period", "-o", profile});
    EXPECT_EQ(number_after(pprof({"-top", "-unit=ns"}, profile), "% of "),
              recording.resolve({"--weight", "period"}).total());

    write("p.otlp");
    write("p.jfr");
    std::string types = run_ok({default_jdk().tool("jfr"), "summary", recording.dir / "p.jfr"}).out;
    EXPECT_EQ(number_after(types, "jdk.ExecutionSample        "), samples) << types;

    write("p.html");
    std::string method = "org.h2.command.Command.executeUpdate";
    uint64_t in_method = Folded(folded).with(method + "_[").total();
    ASSERT_GT(in_method, 0U);
    std::string shown =
        run_ok(in_chromium("totals.mjs") + Args{recording.dir / "p.html", method}).out;
    EXPECT_EQ(number_after(shown, "all: "), samples);
    EXPECT_EQ(number_after(shown, "hidden: all: "), samples - in_method);
}
