// `perf record -g java -agentpath:...`, then `perfmap resolve`, with no other flag.
#include <filesystem>
#include <glib.h>
#include <map>
#include <regex>
#include <set>

#include "support/support.h"

namespace {

Args layers() {
    return {agentpath(), "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Layers::outer",
            "Layers", "1500"};
}

// The frames that `perf script` gives each sample with Java code, innermost first, as addresses.
using Chain = std::vector<std::pair<uint64_t, std::string>>;

std::vector<Chain> perf_chains(const std::string &recording) {
    std::vector<Chain> chains(1);
    for (const std::string &line :
         split(run_ok({"perf", "script", "-i", recording, "-F", "ip,sym", "--no-inline"}).out)) {
        size_t used = 0;
        if (line.find_first_not_of(" \t") != std::string::npos) {
            uint64_t address = std::stoull(line, &used, 16);
            chains.back().emplace_back(address, line.substr(used + 1));
        } else if (!chains.back().empty()) {
            chains.emplace_back();
        }
    }
    return chains;
}

class MainJob : public JdkTest {};
PM_ON_JDKS(MainJob, 8);

TEST_P(MainJob, GivesWholeStacksInEachDetail) {
    Recording recording(jdk.java(layers()));
    Folded plain = recording.resolve({"--weight", "samples"});
    EXPECT_EQ(plain.total(), perf_sample_count(recording.path));
    Folded hot = plain.with("Layers.outer");
    EXPECT_GT(hot.share([](const Stack &s) {
        return s.has_call("Layers.outer_[j]", "Layers.inner_[i]");
    }),
              0.5)
        << hot;
    EXPECT_GT(
        hot.share([](const Stack &s) { return s.has_call("JavaCalls::call_helper", "call_stub"); }),
        0.95)
        << hot;
    EXPECT_LT(hot.share("[truncated]"), 0.05) << hot;
    EXPECT_EQ(plain.share([](const Stack &s) {
        return s.frames[0] == "java" || s.frames[0] == "perf-exec";
    }),
              1);

    auto hot_with = [&](const char *option) {
        return recording.resolve({option}).with("Layers.outer");
    };
    EXPECT_EQ(hot_with("--no-inline").share("_[i]"), 0);
    EXPECT_GT(hot_with("--lines").share([](const Stack &s) {
        return s.has_call("Layers.outer:23_[j]", "Layers.inner:29_[i]");
    }),
              0.5);
    EXPECT_EQ(hot_with("--signatures").share("Layers.outer(long, java.lang.String)_["), 1);
    EXPECT_EQ(hot_with("--pids").share("java-" + std::to_string(recording.pid)), 1);
    EXPECT_EQ(hot_with("--threads").share([](const Stack &s) {
        return std::regex_match(s.frames[1],
                                std::regex(R"(\[a worker. with a name of some length\])"));
    }),
              1);
}

TEST_P(MainJob, TiersTellEachWayOfRunningApart) {
    const std::map<std::string, std::string> marks = {
        {"-Xint", "Layers.outer_[0]"},
        {"-XX:TieredStopAtLevel=1", "Layers.outer_[1]"},
        {"-XX:-TieredCompilation", "Layers.outer_[j]"}};
    for (const auto &[flag, frame] : marks) {
        // With these, a method is compiled before its first call and never interpreted.
        Args at_once = flag == "-Xint" ? Args{}
                                       : Args{"-Xcomp", "-XX:CompileCommand=quiet",
                                              "-XX:CompileCommand=compileonly,Layers::outer",
                                              "-XX:CompileCommand=compileonly,Layers::inner"};
        Recording recording(jdk.java(Args{agentpath(), flag} + at_once + Args{"Layers", "100"}),
                            {"--call-graph", "dwarf,4096", "-F", "499"});
        Folded hot = recording.resolve({"--tiers"}).with("Layers.outer");
        EXPECT_GT(hot.share(frame), 0.95) << flag << hot;
        EXPECT_EQ(recording.resolve().with("Layers.outer").share("Layers.outer_[j]"), 1);
    }
}

// Each method has one caller, and is so short that many samples find it without a frame.
TEST_P(MainJob, ARestoredCallerIsTheRealCaller) {
    Recording recording(jdk.java({agentpath(), "-XX:CompileCommand=quiet",
                                  "-XX:CompileCommand=dontinline,Relays*::*", "Relays", "500"}),
                        {"-g", "-F", "2999"});
    const std::regex relay(R"((Relays\$\w+)\.(leaf|pass)_\[j\])");
    uint64_t with_caller = 0;
    for (const Stack &stack : recording.resolve({"--weight", "samples"}).stacks) {
        std::smatch match;
        if (!std::regex_match(stack.frames.back(), match, relay)) {
            continue;
        }
        const std::string &caller = stack.frames[stack.frames.size() - 2];
        if (caller[0] != '[') {
            EXPECT_EQ(caller, match[2] == "leaf" ? match.str(1) + ".pass_[j]" : "Relays.round_[j]")
                << stack.text();
            with_caller += stack.weight;
        }
    }
    // perf's own chains show how many of those callers were there to begin with.
    uint64_t in_chains = 0;
    for (const Chain &chain : perf_chains(recording.path)) {
        auto is_call = [&](const char *caller, const char *callee) {
            return chain.size() > 1 && g_str_has_suffix(chain[0].second.c_str(), callee) &&
                   g_str_has_suffix(chain[1].second.c_str(), caller);
        };
        in_chains += is_call("::pass", "::leaf") || is_call("::round", "::pass") ? 1 : 0;
    }
    EXPECT_GT(in_chains, 100U);
    EXPECT_GT(with_caller, in_chains) << "no caller was restored";
}

// `Attr.visitIf` from perf's `Lcom/sun/tools/javac/comp/Attr;::visitIf` or from our name for it.
std::string javac_method(const std::string &name) {
    static const std::regex method(
        R"(com.sun.tools.javac.\w+.(\w+(?:\$[A-Z]\w+)?)(?:;::|\.)(\w+)(?:_\[j\])?$)");
    std::smatch match;
    bool found = contains(name, "javac") && !contains(name, "Lambda") &&
                 std::regex_search(name, match, method);
    return found ? match.str(1) + "." + match.str(2) : "";
}

TEST(Javac, AgreesWithPerfAndShowsEveryKindOfFrame) {
    TempDir classes;
    // A code cache that is never swept gives each address one owner, so that perf's names are
    // right.
    Recording recording(
        javac_workload({agentpath(), "-XX:-UseCodeCacheFlushing", "-XX:+UseSerialGC", "-Xms2g",
                        "-Xmn1800m", "-XX:MetaspaceSize=512m"},
                       classes.path()),
        {"-g", "-F", "199"});
    Folded all = recording.resolve({"--weight", "samples"});
    EXPECT_EQ(all.total(), perf_sample_count(recording.path));
    Folded javac = all.with("com.sun.tools.javac.");
    EXPECT_GE(javac.share("JavaCalls::call_helper"), 0.9);
    for (const char *part : {"_[j]", "_[i]", "_[k]", "Compile::Optimize"}) {
        EXPECT_GT(all.share(part), 0.01) << part;
    }
    EXPECT_LT(all.share("[unknown]") + all.share("[ambiguous]"), 0.002);

    // Callers are restored or cut where chains are wrong, so samples are compared by their
    // innermost physical frame, and by the calls that perf shows between its callers.
    std::map<std::string, std::string> short_names;
    auto shorten = [&](const std::string &name) {
        auto known = short_names.find(name);
        return known != short_names.end() ? known->second : short_names[name] = javac_method(name);
    };
    std::map<std::string, int64_t> leaves;
    std::set<std::pair<std::string, std::string>> perf_calls;
    int64_t compared = 0;
    for (const Chain &chain : perf_chains(recording.path)) {
        if (!chain.empty() && !shorten(chain[0].second).empty()) {
            leaves[shorten(chain[0].second)]++;
            compared++;
        }
        for (size_t i = 1; i < chain.size(); i++) {
            perf_calls.emplace(shorten(chain[i].second), shorten(chain[i - 1].second));
        }
    }
    for (const Stack &stack : recording.resolve({"--no-inline", "--weight", "samples"}).stacks) {
        if (!shorten(stack.frames.back()).empty()) {
            leaves[shorten(stack.frames.back())] -= static_cast<int64_t>(stack.weight);
        }
        for (size_t i = 2; i < stack.frames.size(); i++) {
            std::pair call(shorten(stack.frames[i - 1]), shorten(stack.frames[i]));
            if (call.first.empty() || call.second.empty() || perf_calls.count(call) > 0) {
                continue;
            }
            // A restored caller: perf goes straight from the frame before it to the sampled method,
            // and elsewhere shows that frame calling it.
            std::string before = shorten(stack.frames[i - 2]);
            bool is_sampled =
                std::none_of(stack.frames.begin() + static_cast<long>(i) + 1, stack.frames.end(),
                             [](const std::string &f) { return contains(f, "_[j]"); });
            ASSERT_TRUE(is_sampled && perf_calls.count({before, call.second}) > 0 &&
                        perf_calls.count({before, call.first}) > 0)
                << call.first << " calls " << call.second << " in " << stack.text();
        }
    }
    EXPECT_GT(compared, 200);
    for (const auto &[method, difference] : leaves) {
        EXPECT_EQ(difference, 0) << method;
    }
}

TEST(ManyJvms, EachIsNamedFromItsOwnJournal) {
    Jdk jdk = default_jdk();
    std::string script = join(jdk.java({"Spin", "500"}), " ") + " & " +
                         join(jdk.java({"Layers", "500"}), " ") + "; wait";
    Recording recording({"env", "JAVA_TOOL_OPTIONS=" + agentpath(), "sh", "-c", script});
    std::map<std::string, std::set<std::string>> roots;
    for (const Stack &stack : recording.resolve({"--pids"}).stacks) {
        for (const char *program : {"Spin.", "Layers."}) {
            if (stack.has(program)) {
                roots[program].insert(stack.frames[0]);
            }
        }
    }
    ASSERT_EQ(roots["Spin."].size(), 1U);
    ASSERT_EQ(roots["Layers."].size(), 1U);
    EXPECT_NE(roots["Spin."], roots["Layers."]);
}

TEST(Journals, AreFoundByContentAndAnotherProcessesIsRefused) {
    Jdk jdk = default_jdk();
    Recording first(jdk.java({agentpath(), "Spin", "500"}));
    Recording second(jdk.java({agentpath(), "Spin", "500"}));
    std::string expected = run_ok({perfmap(), "resolve", "-i", first.path}).out;
    EXPECT_THAT(expected, HasSubstr("Spin.work"));

    // As from a container, where the JVM was PID 1.
    TempDir dir;
    std::filesystem::copy(journal_path(first.pid), dir / "perf-1.journal");
    std::filesystem::copy(journal_path(second.pid), dir / "perf-2.journal");
    EXPECT_TRUE(run_ok({perfmap(), "resolve", "-i", first.path, "--jit-dir", dir.path()}).out ==
                expected);

    std::filesystem::rename(journal_path(second.pid), journal_path(first.pid));
    Result reused = run_ok({perfmap(), "resolve", "-i", first.path});
    EXPECT_THAT(reused.out, Not(HasSubstr("_[j]")));
    EXPECT_THAT(reused.err, HasSubstr("another process with the same PID"));
}

TEST(Journals, APlantedFileIsNotTrusted) {
    require_root();
    Recording recording(default_jdk().java({agentpath(), "Spin", "300"}));
    std::string map = map_path(recording.pid);
    std::filesystem::remove(journal_path(recording.pid));
    auto resolve = [&] { return run_ok({perfmap(), "resolve", "-i", recording.path}); };
    EXPECT_THAT(resolve().out, HasSubstr("Spin.work"));

    ASSERT_EQ(chown(map.c_str(), 65534, 65534), 0);
    EXPECT_THAT(resolve().err, HasSubstr("belongs to user 65534"));
    EXPECT_THAT(resolve().out, Not(HasSubstr("Spin.work")));

    std::filesystem::copy(map, recording.dir / "elsewhere");
    std::filesystem::remove(map);
    std::filesystem::create_symlink(recording.dir / "elsewhere", map);
    EXPECT_THAT(resolve().err, HasSubstr("is a symbolic link"));

    std::filesystem::remove(map);
    run_ok({"mkfifo", map});
    EXPECT_THAT(resolve().err, HasSubstr("is not a regular file"));
}

TEST(BadInput, GetsAnErrorThatNamesTheFileAndTheCause) {
    TempDir dir;
    const std::map<std::string, std::string> causes = {
        {dir / "missing.data", "No such file"},
        {dir.write("empty.data", ""), "empty"},
        {dir.write("program.data", read_file(perfmap()).substr(0, 4096)), "a program or library"},
    };
    for (const auto &[path, cause] : causes) {
        Result result = run({perfmap(), "resolve", "-i", path});
        EXPECT_EQ(result.status, 1);
        EXPECT_EQ(result.out, "");
        EXPECT_THAT(result.err, testing::AllOf(HasSubstr(path), HasSubstr(cause)));
    }
    EXPECT_THAT(run({perfmap(), "resolve", "--jit-dir", dir / "none"}).err,
                HasSubstr("--jit-dir " + dir / "none"));
    for (const Args &usage :
         {Args{}, Args{"resolv"}, Args{"resolve", "--frob"}, Args{"resolve", "perf.data"}}) {
        EXPECT_EQ(run(Args{perfmap()} + usage).status, 2);
    }
}

} // namespace
