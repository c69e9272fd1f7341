// pprof profiles as input, and adding inputs up.
#include "support/support.h"

namespace {

Result resolve(const Args &arguments) {
    return run_ok(Args{perfmap(), "resolve"} + arguments);
}

std::string varint(uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) {
        bytes += char(value | 0x80);
    }
    return bytes + char(value);
}

std::string field(int number, uint64_t value) {
    return varint(uint64_t(number) << 3) + varint(value);
}

std::string field(int number, const std::string &bytes) {
    return varint(uint64_t(number) << 3 | 2) + varint(bytes.size()) + bytes;
}

// As another tool writes a heap profile: two values, unpacked lists and ids that are not dense.
std::string foreign_profile(int64_t bytes = 4096) {
    std::string profile = field(1, field(1, 1) + field(2, 2)) + field(1, field(1, 3) + field(2, 4));
    profile += field(2, field(1, 70) + field(1, 50) + field(2, 3) + field(2, uint64_t(bytes)));
    profile += field(2, field(1, 90) + field(1, 50) + field(2, 1) + field(2, 16));
    profile += field(3, field(1, 1) + field(5, 8));
    profile += field(4, field(1, 50) + field(4, field(1, 1) + field(2, 10)));
    profile +=
        field(4, field(1, 70) + field(4, field(1, 3)) + field(4, field(1, 2) + field(2, 20)));
    profile += field(4, field(1, 90) + field(2, 1));
    for (uint64_t id = 1; id <= 3; id++) {
        profile += field(5, field(1, id) + field(2, 4 + id));
    }
    for (const char *text :
         {"", "alloc_objects", "count", "alloc_space", "bytes", "java/lang/Thread.run",
          "a/B$$Lambda$_.run", "a/B.fill", "/lib/libz.so"}) {
        profile += field(6, std::string(text));
    }
    return profile;
}

// Two things that no profile keeps are ruled out: the longer period of a late tick, by -c, and the
// evidence from which each set of options restores skipped callers, by stack copies.
TEST(PprofInput, OursGivesBackTheProfile) {
    Recording recording(default_jdk().java({agentpath(), "Layers", "700"}),
                        {"--call-graph", "dwarf", "-e", "cpu-clock", "-c", "1000000"});
    TempDir dir;
    Args from_recording{"-i", recording.path};
    std::string pprof = dir / "profile.pb.gz";
    for (const Args &written : {Args{}, Args{"--threads", "--pids"}}) {
        resolve(from_recording + written + Args{"-o", pprof});
        for (const Args &options : {Args{}, Args{"--threads"}, Args{"--lines", "--pids"},
                                    Args{"--no-inline"}, Args{"--weight", "period"}}) {
            EXPECT_EQ(resolve(Args{"-i", pprof} + options).out,
                      resolve(from_recording + options).out)
                << join(written, " ") << ", then " << join(options, " ");
        }
    }
    Result same = run_ok({perfmap(), "diff", recording.path, pprof, "--format", "text"});
    EXPECT_THAT(same.out, Not(testing::ContainsRegex("\\((new|gone)\\)")));
}

TEST(PprofInput, OursOfFoldedTextGivesBackTheText) {
    TempDir dir;
    std::string text = "java;[main];a.B.run_[j];a.C.get_[i];write;ksys_write_[k] 5\nnode;f 2\n";
    resolve({"-i", dir.write("stacks", text), "-o", dir / "profile.pb.gz"});
    EXPECT_EQ(resolve({"-i", dir / "profile.pb.gz"}).out, text);
}

TEST(PprofInput, AnotherToolsValuesAreEvents) {
    TempDir dir;
    Args input{"-i", dir.write("heap", foreign_profile())};
    EXPECT_EQ(resolve(input).out,
              "java.lang.Thread.run_[j];[libz.so] 16\n"
              "java.lang.Thread.run_[j];a.B$$Lambda.run_[j];a.B.fill_[i] 4096\n");
    EXPECT_EQ(resolve(input + Args{"--event", "alloc_objects", "--lines", "--include", "fill"}).out,
              "java.lang.Thread.run:10_[j];a.B$$Lambda.run:20_[j];a.B.fill_[i] 3\n");
    EXPECT_THAT(resolve(input + Args{"--format", "text"}).out, HasSubstr("alloc"));
}

TEST(PprofInput, DamageAndComparisonsAreRefused) {
    TempDir dir;
    auto error_of = [&](const std::string &content) {
        Result result = run({perfmap(), "resolve", "-i", dir.write("input", content)});
        EXPECT_EQ(result.status, 1) << result;
        return result.err;
    };
    std::string whole = foreign_profile();
    EXPECT_THAT(error_of(whole.substr(0, whole.size() - 3)), HasSubstr("cut short or damaged"));
    EXPECT_THAT(error_of(whole + field(2, field(1, 7) + field(2, 1) + field(2, 1))),
                HasSubstr("sample 3"));
    EXPECT_THAT(error_of(foreign_profile(-5)), HasSubstr("negative values"));
}

TEST(SeveralInputs, AreAddedUp) {
    TempDir dir;
    std::string first = dir.write("hour/1.folded", "a;b 1\na;c 2\n");
    std::string second = dir / "hour/2.pb.gz";
    resolve({"-i", dir.write("stacks", "a;b 4\nd;e 8\n"), "-o", second});
    dir.write("hour/.3.pb.gz", "still being written");
    std::string sum = "a;b 5\na;c 2\nd;e 8\n";
    EXPECT_EQ(resolve({"-i", first, "-i", second}).out, sum);
    EXPECT_EQ(resolve({"-i", first, second}).out, sum);
    EXPECT_EQ(resolve({"-i", dir / "hour"}).out, sum);
    EXPECT_THAT(run_ok({perfmap(), "diff", dir / "hour", dir.write("sum", sum)}).out,
                HasSubstr("a;b 5 5\n"));

    for (const Args &command :
         {Args{"resolve", "-i", second, "-i", first}, Args{"resolve", "-i", dir / "hour"},
          Args{"diff", second, dir / "hour"}}) {
        Result replacing = run(Args{perfmap()} + command + Args{"-o", first});
        EXPECT_THAT(replacing.err, HasSubstr("would replace the input"));
    }
    EXPECT_THAT(run({perfmap(), "diff", first}).err, HasSubstr("two profiles are needed"));
}

TEST(SeveralInputs, AnIntervalMayBeEmptyButNotAll) {
    TempDir dir;
    dir.write("hour/1.folded", "");
    dir.write("hour/3.folded", "");
    Result none = run({perfmap(), "resolve", "-i", dir / "hour"});
    EXPECT_EQ(none.status, 1);
    EXPECT_THAT(none.err, HasSubstr("3.folded is empty"));

    dir.write("hour/2.folded", "a;b 1\n");
    Result one = resolve({"-i", dir / "hour"});
    EXPECT_EQ(one.out, "a;b 1\n");
    EXPECT_THAT(one.err, HasSubstr("2 of 3, such as " + dir / "hour/1.folded"));
}

} // namespace
