// Maps and jitdumps: those of other programs as our input, and ours as theirs.
#include "support/support.h"

#include <map>

namespace {

using testing::Contains;

Args kneading(const Jdk &jdk, const std::string &flag, int milliseconds) {
    return jdk.java({flag, "-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet",
                     "-XX:CompileCommand=dontinline,Kneading::knead", "Kneading",
                     std::to_string(milliseconds)});
}

std::string line_with(const std::string &comment) {
    std::string source = read_file(source_path("tests/workloads/Kneading.java"));
    return std::to_string(split(source.substr(0, source.find(comment))).size());
}

// Also checks that every line is whole and that none overlaps another.
std::set<std::string> names_in_map(const std::string &path) {
    std::set<std::string> names;
    std::map<uint64_t, uint64_t> ends;
    for (const std::string &line : split(read_file(path))) {
        std::vector<std::string> fields = split(line, ' ');
        uint64_t start = std::stoull(fields.at(0), nullptr, 16);
        EXPECT_TRUE(ends.emplace(start, start + std::stoull(fields.at(1), nullptr, 16)).second);
        names.insert(line.substr(fields[0].size() + fields[1].size() + 2));
    }
    uint64_t previous_end = 0;
    for (const auto &[start, end] : ends) {
        EXPECT_TRUE(previous_end <= start && start < end) << std::hex << start;
        previous_end = end;
    }
    return names;
}

std::set<std::string> names_with_options(const Jdk &jdk, const std::string &options) {
    Process jvm(kneading(jdk, agentpath(options), 0));
    EXPECT_EQ(jvm.wait().status, 0);
    return names_in_map(map_path(jvm.pid()));
}

// Resolves with nothing but a copy of `file`, as on another machine.
Folded resolve_with_only(const Recording &recording, const std::string &file,
                         const Args &options = {}) {
    TempDir elsewhere;
    elsewhere.write(file.substr(file.rfind('/') + 1), read_file(file));
    return recording.resolve(options + Args{"--jit-dir", elsewhere.path()});
}

TEST(MapOptions, SpellNamesAsPerfMapAgentDoes) {
    const std::string first_line = line_with("long x = dough");
    const std::pair<std::string, std::string> cases[] = {
        {"", "Ljava/lang/String;::hashCode"},
        {"dottedclass", "Ljava.lang.String;::hashCode"},
        {"cleanclass", "java/lang/String::hashCode"},
        {"cleanclass,dottedclass,msig", "java.lang.String::hashCode()I"},
        {"sourcepos,annotate_java_frames",
         "LKneading;::knead(Kneading.java:" + first_line + ")_[j]"},
        {"unfold", "LKneading;::press in LKneading;::knead"},
        {"unfoldall,cleanclass,annotate_java_frames,use_semicolon_unfold_delimiter",
         "Kneading::knead_[j];Kneading::fold_[i];Kneading::press_[i]"},
        {"unfoldsimple,annotate_java_frames", "LKneading;::press_[i]"}};
    for (const auto &[options, name] : cases) {
        Process jvm(default_jdk().java({agentpath(options), "-Xbatch", "Kneading", "0"}));
        ASSERT_EQ(jvm.wait().status, 0);
        EXPECT_THAT(names_in_map(map_path(jvm.pid())), Contains(name)) << options;
    }
}

class OurMap : public JdkTest {};
PM_ON_JDKS(OurMap, 8);

TEST_P(OurMap, NameCannotBreakALine) {
    EXPECT_THAT(names_with_options(jdk, ""), Contains("LKneading$Odd;::odd?10 1 x?😀"));
}

TEST_P(OurMap, UnfoldedRangesPutTheTimeInTheInlinedMethod) {
    Recording recording(kneading(jdk, agentpath("unfoldall,msig"), 400));
    names_in_map(map_path(recording.pid));
    Folded from_map = resolve_with_only(recording, map_path(recording.pid)).with("Kneading.knead");
    const std::string chain = "Kneading.knead_[j];Kneading.fold_[i];Kneading.press_[i]";
    auto in_chain = [&](const Stack &stack) { return contains(stack.text(), chain); };
    EXPECT_GT(from_map.share(in_chain), 0.75) << from_map;
    // The two cannot be equal: only a journal lets the resolver check HotSpot's hints and the links
    // of a chain, and move a timer's sample back to the instruction that took the time.
    Folded from_journal = recording.resolve().with("Kneading.knead");
    EXPECT_NEAR(from_map.total(), from_journal.total(), 0.02 * from_journal.total());
    EXPECT_GT(from_journal.share(in_chain), from_map.share(in_chain) - 0.05) << from_journal;
    EXPECT_THAT(run_ok({"perf", "script", "-i", recording.path, "-F", "ip,sym"}).out,
                HasSubstr("LKneading;::knead(JI)J->LKneading;::fold(J)J->LKneading;::press(J)J"));
}

class OurDump : public JdkTest {};
PM_ON_JDKS(OurDump, 8);

TEST_P(OurDump, ServesPerfAnnotateAndOurselves) {
    Recording recording(kneading(jdk, agentpath("jitdump"), 400), {"-g", "-k", "mono"},
                        {.env = {"JITDUMPDIR=" + dir.path()}});
    std::string dump = dir / ("jit-" + std::to_string(recording.pid) + ".dump");
    Folded direct = resolve_with_only(recording, dump, {"--lines"}).with("Kneading.knead");
    EXPECT_GT(direct.share("Kneading.knead:" + line_with("// the call") + "_[j]"), 0.75) << direct;

    const Args perf = {"perf", "--buildid-dir", dir / "cache"};
    std::string injected = dir / "injected.data";
    run_ok(perf + Args{"inject", "--jit", "-i", recording.path, "-o", injected});
    std::string listing = run_ok(perf + Args{"annotate", "-i", injected, "--stdio", "--print-line",
                                             "--symbol", "Kneading.knead(long, int)"})
                              .out;
    size_t hottest = listing.find("Kneading.java:");
    ASSERT_NE(hottest, std::string::npos) << listing;
    EXPECT_EQ(split(listing.substr(hottest)).at(0),
              "Kneading.java:" + line_with("// the hot line"));
    EXPECT_THAT(listing, HasSubstr("div"));

    Folded after_inject = resolve(injected, {"--jit-dir", recording.dir.path()});
    EXPECT_GT(after_inject.with("Kneading.knead_[j]").total(), direct.total() / 2) << after_inject;
}

TEST_P(OurDump, ContinuesOverAttachesAndIsReleasedBetween) {
    Process jvm(kneading(jdk, "-XX:+PreserveFramePointer", 600000),
                {.env = {"JITDUMPDIR=" + dir.path()}});
    jvm.wait_for("ready");
    std::string dump = dir / ("jit-" + jvm.pid_text() + ".dump");
    run_ok({perfmap(), "attach", jvm.pid_text(), "jitdump"});
    run_ok({perfmap(), "detach", jvm.pid_text()});
    EXPECT_THAT(read_file("/proc/" + jvm.pid_text() + "/maps"), Not(HasSubstr(dump)));
    std::string first_part = read_file(dump);

    run_ok({perfmap(), "attach", jvm.pid_text(), "jitdump"});
    std::string path = dir / "perf.data";
    run_ok(perf_record(path, {"-k", "mono", "-p", jvm.pid_text(), "--", "sleep", "0.3"}));
    EXPECT_TRUE(read_file(dump).substr(0, first_part.size()) == first_part);
    Folded profile = resolve(path, {"--jit-dir", dir.path()});
    EXPECT_GT(profile.share("Kneading.knead_[j]"), 0.5) << profile;
}

class Jcmd : public JdkTest {};
PM_ON_JDKS(Jcmd, 17);

TEST_P(Jcmd, MapIsReadInOurSpelling) {
    Process jvm(kneading(jdk, "-XX:+PreserveFramePointer", 600000));
    jvm.wait_for("ready");
    std::string path = dir / "perf.data";
    run_ok(perf_record(path, {"-g", "-p", jvm.pid_text(), "--", "sleep", "0.5"}));
    run_ok({jdk.tool("jcmd"), jvm.pid_text(), "Compiler.perfmap"});
    Folded profile = resolve(path);
    EXPECT_GT(profile.share("Kneading.knead_[j]"), 0.8) << profile;
    for (const Stack &stack : profile.stacks) {
        EXPECT_THAT(stack.frames, Not(testing::Contains("Interpreter")));
    }
    EXPECT_GT(resolve(path, {"--signatures"}).share("Kneading.knead(long, int)_[j]"), 0.8);
}

void expect_node_names(const std::string &flag) {
    TempDir dir;
    std::string script = dir.write("cart.js", R"(
        function total(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
        for (let i = 0; i < 2000; i++) total(i);)");
    Recording recording({require_tool("node"), flag, "--no-turbo-inlining", script},
                        {"-g", "-k", "mono"}, {.directory = dir.path()});
    Folded profile = recording.resolve();
    EXPECT_GT(profile.leaf_share("total " + script + ":2"), 0.5) << profile;
    EXPECT_EQ(profile.with("_[j]").total(), 0U);
}

TEST(Node, MapIsRead) {
    expect_node_names("--perf-basic-prof");
}

TEST(Node, JitdumpIsRead) {
    expect_node_names("--perf-prof");
}

} // namespace
