// How much time goes to the right inlined method, on generated programs that no test or tuning has
// used. For async-profiler's figures, set PERFMAP_ASYNC_PROFILER to its libasyncProfiler.so.
#include "bench/bench.h"
#include "e2e/inlining/programs.h"

using namespace bench;
using namespace inlining;

namespace {

constexpr size_t rounds = 10;

Folded async_profiler(Running &program, const std::string &library) {
    const Args load{require_tool("jattach"), program.jvm.pid_text(), "load", library, "true"};
    run_ok(load + Args{"start,event=cpu,interval=200us"});
    program.await_rounds(rounds);
    run_ok(load + Args{"stop,collapsed,file=" + program.dir / "peer"});
    return Folded(read_file(program.dir / "peer"));
}

// `jfr print` lists a stack from its innermost frame, one a line, between brackets.
Folded stacks_of(const std::string &printed) {
    Folded profile;
    bool is_in_stack = false;
    for (const std::string &line : split(printed)) {
        size_t start = line.find_first_not_of(' ');
        if (line.find("stackTrace = [") != std::string::npos) {
            profile.stacks.push_back({{}, 1});
            is_in_stack = true;
        } else if (is_in_stack && line.find('(') != std::string::npos) {
            std::vector<std::string> &frames = profile.stacks.back().frames;
            frames.insert(frames.begin(), line.substr(start, line.find('(') - start));
        } else {
            is_in_stack = false;
        }
    }
    return profile;
}

// It samples once a millisecond at most, so it gets longer.
Folded flight_recorder(Running &program) {
    std::string settings = program.dir.write(
        "samples.jfc", "<configuration version='2.0'><event name='jdk.ExecutionSample'>"
                       "<setting name='enabled'>true</setting><setting name='period'>1 ms</setting>"
                       "</event></configuration>");
    const Args jcmd{require_tool("jattach"), program.jvm.pid_text(), "jcmd"};
    // The first start may discard all compiled code.
    run_ok(jcmd + Args{"JFR.start name=first settings=" + settings});
    run_ok(jcmd + Args{"JFR.stop name=first"});
    program.await_rounds(4);
    run_ok(jcmd + Args{"JFR.start name=peer settings=" + settings});
    program.await_rounds(2 * rounds);
    run_ok(jcmd + Args{"JFR.stop name=peer filename=" + program.dir / "peer.jfr"});
    return stacks_of(run_ok({default_jdk().tool("jfr"), "-J-XX:TieredStopAtLevel=1", "print",
                             "--stack-depth", "32", program.dir / "peer.jfr"})
                         .out);
}

std::string text(const Score &score) {
    return format("%.1f%% right, %.1f%% wrong", 100 * score.right, 100 * score.wrong);
}

// The peers sample the same JVM. async-profiler comes last, because its agent never leaves, and
// would give hints to the code that JFR's start has the JVM compile again.
std::string peers(Running &program) {
    if (quick()) {
        return "";
    }
    std::string figures = "JFR: " + text(score(flight_recorder(program)));
    std::string library = async_profiler_library();
    if (!library.empty()) {
        figures += "; async-profiler: " + text(score(async_profiler(program, library)));
    }
    return figures;
}

void report_score(const std::string &what, const Score &ours, const std::string &theirs,
                  double right, double wrong) {
    report({what, text(ours), theirs, "",
            format("%.0f%% right or more, %.0f%% wrong at most", 100 * right, 100 * wrong),
            ours.right >= right && ours.wrong <= wrong});
}

} // namespace

TEST(inlining, generated) {
    const Args fast{"-F", "5000"};
    for (int version : quick() ? std::vector<int>{default_jdk().version} : jdk_versions(8)) {
        Jdk jdk = require_jdk(version);
        Program program(100 + version);
        Running launched(program.command(jdk, {agentpath()}));
        Score ours = score(launched.record(rounds, fast));
        report_score(format("Inlined methods from the start, JDK %d", version), ours,
                     peers(launched), 0.9, 0.03);
        launched.finish();
        if (quick()) {
            return;
        }
        Running warm(program.command(jdk, {}));
        ours = score(warm.record(rounds, fast));
        report_score(format("Attached warm, JDK %d", version), ours, peers(warm), 0, 0.05);
        warm.finish();
        // The peers have changed what a retransformation does in that JVM.
        Running again(program.command(jdk, {}));
        ours = score(again.record(rounds, fast + Args{"--recompile"}));
        report_score(format("With `--recompile`, JDK %d", version), ours, "", 0.9, 0.03);
    }
}

TEST(inlining, withheld) {
    for (const char *name : {"javac", "h2", "tomcat"}) {
        Folded profile(run_ok(input(name).resolve({"--format", "folded"})).out);
        double share = profile.share("[inlined code]");
        report({format("Samples with `[inlined code]`, %s from the start", name),
                format("%.1f%%", 100 * share), "", "", "under 5%", share < 0.05});
    }
}
