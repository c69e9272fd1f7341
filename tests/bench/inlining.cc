// How much time goes to the right inlined method, on generated programs that no test or tuning has
// used. For async-profiler's figures, set PERFMAP_ASYNC_PROFILER to its libasyncProfiler.so.
#include <filesystem>

#include <glib.h>

#include "bench/bench.h"
#include "e2e/inlining/programs.h"

using namespace bench;
using namespace inlining;

namespace {

constexpr size_t rounds = 12;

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
    run_ok(jcmd + Args{"JFR.start name=peer settings=" + settings});
    program.await_rounds(2 * rounds);
    run_ok(jcmd + Args{"JFR.stop name=peer filename=" + program.dir / "peer.jfr"});
    return stacks_of(run_ok({default_jdk().tool("jfr"), "-J-XX:TieredStopAtLevel=1", "print",
                             "--stack-depth", "32", program.dir / "peer.jfr"})
                         .out);
}

struct Scores {
    std::vector<Score> ours, async_profiler, flight_recorder;
};

// One JVM serves all three, so they see the same code and the same tables.
void measure(Running &program, Scores &scores) {
    scores.ours.push_back(score(program.record(rounds, {"-F", "5000"})));
    if (const char *library = g_getenv("PERFMAP_ASYNC_PROFILER")) {
        scores.async_profiler.push_back(score(async_profiler(program, library)));
    }
    scores.flight_recorder.push_back(score(flight_recorder(program)));
}

Score mean(const std::vector<Score> &scores) {
    Score sum;
    for (const Score &each : scores) {
        sum.right += each.right / scores.size();
        sum.wrong += each.wrong / scores.size();
    }
    return sum;
}

std::string text(const std::vector<Score> &scores) {
    return scores.empty() ? "not run"
                          : format("%.1f%% right, %.1f%% wrong", 100 * mean(scores).right,
                                   100 * mean(scores).wrong);
}

void report_scores(const std::string &what, const Scores &scores, double right, double wrong) {
    report({what, text(scores.ours),
            "async-profiler: " + text(scores.async_profiler) +
                "; JFR: " + text(scores.flight_recorder),
            "", format("%.0f%% right or more, %.0f%% wrong at most", 100 * right, 100 * wrong),
            mean(scores.ours).right >= right && mean(scores.ours).wrong <= wrong});
}

} // namespace

TEST(inlining, generated) {
    for (int version : quick() ? std::vector<int>{default_jdk().version} : jdk_versions(8)) {
        Jdk jdk = require_jdk(version);
        Scores from_start, attached, recompiled;
        for (int i = 0; i < (quick() ? 1 : 2); i++) {
            Program program(100 * version + i);
            Running launched(program.command(jdk, {agentpath()}));
            measure(launched, from_start);
            launched.finish();
            Running warm(program.command(jdk, {}));
            measure(warm, attached);
            warm.finish();
            // The peers' agents change what the JVM does on a retransformation.
            Running again(program.command(jdk, {}));
            recompiled.ours.push_back(score(again.record(rounds, {"-F", "5000", "--recompile"})));
        }
        report_scores(format("Inlined methods from the start, JDK %d", version), from_start, 0.9,
                      0.03);
        report_scores(format("Attached warm, JDK %d", version), attached, 0, 0.05);
        report_scores(format("With `--recompile`, JDK %d", version), recompiled, 0.9, 0.03);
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
