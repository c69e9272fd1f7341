// Time in inlined code goes to the method that spends it, or to none.
#include "e2e/inlining/programs.h"

#include <fcntl.h>

#include "jit/jit.h"

using namespace inlining;
using testing::HasSubstr;

namespace {

class Inlining : public JdkTest {
  protected:
    void SetUp() override {
        JdkTest::SetUp();
        require_perf();
    }

    Args fault(const std::string &name, const Args &flags = {}) const {
        return jdk.java(flags + Args{"-Xbatch", "-XX:-TieredCompilation",
                                     "-XX:CompileThreshold=1000", "-XX:CompileCommand=quiet",
                                     "-XX:CompileCommand=dontinline,*::note",
                                     "-XX:CompileCommand=dontinline,*::step", "Inlined", name});
    }
};

// JDK 21 and 25 differ in what a retransformation discards.
class InliningDetails : public Inlining {};

const Args fast{"-F", "5000"};

// The innermost Java frame, or `[inlined code]`.
std::string java_leaf(const Stack &stack) {
    auto leaf =
        std::find_if(stack.frames.rbegin(), stack.frames.rend(), [](const std::string &frame) {
            return frame.rfind("Inlined", 0) == 0 || frame == "[inlined code]";
        });
    return leaf != stack.frames.rend() ? *leaf : "";
}

double share_of(const Folded &profile, const std::string &method) {
    return profile.share(
        [&](const Stack &stack) { return java_leaf(stack).find(method) != std::string::npos; });
}

} // namespace

// The benchmark has the goal of 90%, over many programs. One program may fall a little short of it.
TEST_P(Inlining, AGeneratedProgramIsRightFromTheStartAndAfterRecompiling) {
    Program program(jdk.version);
    Running launched(program.command(jdk, {agentpath()}));
    Score from_start = score(launched.record(10, fast));
    launched.finish();
    EXPECT_GT(from_start.right, 0.85) << from_start;
    EXPECT_LT(from_start.wrong, 0.03) << from_start;

    Running warm(program.command(jdk, {}));
    Score attached = score(warm.record(10, fast));
    EXPECT_GT(attached.right, 0.2) << attached;
    EXPECT_LT(attached.wrong, 0.05) << attached;
    EXPECT_THAT(warm.summary, HasSubstr("--recompile"));

    warm.record(4, {"--recompile"}); // leaves time to compile on a busy machine
    Score recompiled = score(warm.record(10, fast));
    EXPECT_GT(recompiled.right, 0.85) << recompiled;
    EXPECT_LT(recompiled.wrong, 0.03) << recompiled;
    EXPECT_EQ(warm.finish().status, 0);
}

TEST_P(Inlining, AnUnrolledLoopKeepsItsMethodAndCallerAfterTheJvmHasGone) {
    Running mix(fault("mix", {agentpath("unfoldall")}));
    Process perf(perf_record(dir / "perf.data", {"-g", "-F", "3000", "-p", mix.jvm.pid_text()}));
    ASSERT_TRUE(wait_until([&] { return exists(dir / "perf.data"); }));
    mix.await_rounds(30);
    mix.finish();
    perf.wait();
    Folded work = resolve(dir / "perf.data").with("Mix.handle");
    EXPECT_GT(share_of(work, "Mix.burn"), 0.95) << work;
    EXPECT_NEAR(work.share("Mix.price"), 0.66, 0.08) << work;

    // Stock perf has only the map, which may say less but must not blame another method.
    std::vector<std::string> symbols =
        split(run_ok({"perf", "script", "-i", dir / "perf.data", "-G", "-F", "ip,sym"}).out);
    size_t blamed = std::count_if(symbols.begin(), symbols.end(), [](const std::string &symbol) {
        return symbol.find("::book") != std::string::npos;
    });
    EXPECT_LT(blamed, symbols.size() / 20);
}

TEST_P(InliningDetails, CodeFromBeforeTheAttachDoesNotGoToTheNextSafepoint) {
    Running two(fault("two"));
    Folded step = two.record(20, fast).with("Two.step");
    EXPECT_GT(share_of(step, "Two.heavy"), 0.6) << step;
    EXPECT_LT(share_of(step, "Two.light"), 0.1) << step;
}

TEST_P(InliningDetails, AStubHasItsTrueCallerOrNone) {
    for (bool is_launched : {true, false}) {
        Running stub(fault("stub", is_launched ? Args{agentpath()} : Args{}));
        Folded copying = stub.record(8, fast).with("Stub.work").with("arraycopy");
        EXPECT_EQ(copying.share("Stub.innocent") + copying.share("Stub.after"), 0) << copying;
        double right = share_of(copying, "Stub.copy");
        EXPECT_GT(is_launched ? right : right + share_of(copying, "[inlined code]"), 0.95)
            << copying;
    }
}

// A frame that is left in an old version of its method would stay interpreted.
TEST_P(InliningDetails, RecompilingLeavesALongLoopCompiled) {
    Running loop(jdk.java({"-Xcheck:jni", "-Xbatch", "Inlined", "loop"}));
    loop.record(8, {"--recompile"});
    Folded main = loop.record(8, Args{"--tiers"} + fast).with("Inlined.main");
    EXPECT_LT(main.leaf_share("Inlined.spin_[0]"), 0.05) << main;
    EXPECT_GT(main.share("Inlined.spin_[j]"), 0.9) << main;
    EXPECT_THAT(loop.finish().out, testing::Not(HasSubstr("WARNING")));
}

// The map spells each range out, and the journal packs it into steps. C1's tables are read as they
// are. Of C2's the tool corrects more than the agent can, which leaves little to disagree on.
TEST_P(InliningDetails, TheUnfoldedMapAgreesWithTheJournalOnARealProgram) {
    Process jvm({jdk.tool("javac"), "-J" + agentpath("unfoldall"), "-J-Xbatch",
                 "-J-XX:Tier4InvocationThreshold=3000", "-d", dir.path(),
                 source_path("tests/workloads/Churn.java")});
    ASSERT_EQ(jvm.wait().status, 0);
    std::string path = journal_path(jvm.pid());
    g_autoptr(pm_jit) jit =
        pm_jit_open(open(path.c_str(), O_RDONLY | O_CLOEXEC), "journal", nullptr);
    ASSERT_NE(jit, nullptr);
    size_t checked = 0, contradicted = 0, inlined = 0;
    for (const std::string &line : split(read_file(map_path(jvm.pid())))) {
        std::vector<std::string> fields = split(line, ' ');
        uint64_t last =
            std::stoull(fields[0], nullptr, 16) + std::stoull(fields[1], nullptr, 16) - 1;
        const pm_code *code = pm_jit_find(jit, last, PM_TIME_UNKNOWN).code;
        if (code == nullptr || code->kind != PM_CODE_METHOD) {
            continue;
        }
        pm_inlined_stack stack = pm_jit_inlined_stack(jit, code, last - code->start, false);
        g_auto(GStrv) mapped = g_strsplit(line.c_str(), "->", -1);
        bool agrees = code->tier == 4 || stack.count == g_strv_length(mapped);
        for (size_t i = 0; agrees && i < stack.count && mapped[i] != nullptr; i++) {
            std::string method = std::string(".") + (strstr(mapped[i], "::") + 2);
            agrees = g_str_has_suffix(pm_method_name(jit, stack.frames[i].method, false),
                                      method.c_str());
        }
        ASSERT_TRUE(agrees || code->is_checked) << line;
        checked += code->is_checked;
        contradicted += !agrees;
        inlined += stack.count > 1;
    }
    EXPECT_GT(inlined, 100);
    EXPECT_GT(checked, 50);
    EXPECT_LT(contradicted, checked / 8);
}

PM_ON_JDKS(Inlining, 8);
PM_ON_JDKS(InliningDetails, 21);
