// Naming events, and sampling those that count.
#include "sampler/event_syntax.h"
#include "sampler/kernel_stack.h"
#include "sampler/perf_command.h"
#include "unit/sampler/sampling.h"

using testing::ElementsAre;

namespace {

std::vector<std::string> names_in(const char *text) {
    g_auto(GStrv) names = pm_sampler_split_events(text);
    return {names, names + g_strv_length(names)};
}

perf_event_attr parsed(const char *name) {
    perf_event_attr attr = {};
    EXPECT_TRUE(pm_event_syntax_parse(name, &attr)) << name;
    return attr;
}

// A probe on the function `probed` of a private copy of the target.
class Probe {
  public:
    Probe() {
        require_perf();
        std::filesystem::copy_file(SAMPLED_TARGET, program);
        if (run(perf_probe({"-x", program, "--add", name + "=probed"})).status != 0) {
            skip("this kernel has no uprobes");
        }
    }
    ~Probe() {
        run(perf_probe({"--del", name}));
    }
    Probe(const Probe &) = delete;
    Probe &operator=(const Probe &) = delete;

    TempDir dir;
    std::string program = dir / "target";
    std::string name = "perfmap_test:probed_" + std::to_string(getpid());

  private:
    // perf mounts tracefs where it finds none.
    Args perf_probe(const Args &arguments) const {
        return Args{"unshare", "--mount", "perf", "--buildid-dir", dir / "cache", "probe"} +
               arguments;
    }
};

// Each CPU counts for itself, so each may hold back less than a period.
void expect_every_thousandth(const Sampling &sampling, size_t thousands) {
    auto samples = sampling.where(PM_RECORD_SAMPLE);
    EXPECT_LE(samples.size(), thousands);
    EXPECT_GT(samples.size() + g_get_num_processors(), thousands);
    for (const pm_record *record : samples) {
        EXPECT_EQ(record->sample.period, 1000U);
        EXPECT_EQ(record->sample.form, PM_STACK_COPY);
    }
}

} // namespace

TEST(EventNames, SplitAtCommasOutsideTermsAndOpenGroups) {
    EXPECT_THAT(names_in("cpu, wall"), ElementsAre("cpu", "wall"));
    EXPECT_THAT(names_in("cpu/event=0x3c,umask=1/u,cs"),
                ElementsAre("cpu/event=0x3c,umask=1/u", "cs"));
    EXPECT_THAT(names_in("{cycles,branches:k,a/b=1,c/}:u,cs"),
                ElementsAre("cycles:u", "branches:ku", "a/b=1,c/u", "cs"));
    EXPECT_THAT(names_in("mem:0x1000/8:w,cs"), ElementsAre("mem:0x1000/8:w", "cs"));
    EXPECT_THAT(names_in("cs,"), ElementsAre("cs", ""));
}

TEST(EventNames, GenericOnesNeedNoPerf) {
    EXPECT_EQ(parsed("cpu").type, PERF_TYPE_SOFTWARE);
    EXPECT_EQ(parsed("cpu").config, PERF_COUNT_SW_CPU_CLOCK);
    EXPECT_EQ(parsed("cs").config, PERF_COUNT_SW_CONTEXT_SWITCHES);
    EXPECT_EQ(parsed("branch-misses").type, PERF_TYPE_HARDWARE);
    EXPECT_EQ(parsed("branch-misses").config, PERF_COUNT_HW_BRANCH_MISSES);
    EXPECT_EQ(parsed("LLC-store-misses").type, PERF_TYPE_HW_CACHE);
    EXPECT_EQ(parsed("LLC-store-misses").config, 0x10102U);
    EXPECT_EQ(parsed("r1a8").type, PERF_TYPE_RAW);
    EXPECT_EQ(parsed("r1a8").config, 0x1a8U);
    perf_event_attr attr = parsed("cycles:upp");
    EXPECT_TRUE(attr.exclude_kernel && !attr.exclude_user && attr.precise_ip == 2);
    for (const char *other : {"", "dummy", "cycles:P", "cs/period=5/", "sched:sched_switch", "r"}) {
        EXPECT_FALSE(pm_event_syntax_parse(other, &attr)) << other;
    }
}

TEST(EventNames, TracepointsCannotLeaveTheirFolder) {
    for (const char *name : {"sched:sched_switch", "syscalls:sys_enter_*", "9p:9p_client_req:u"}) {
        EXPECT_TRUE(pm_event_syntax_is_tracepoint(name)) << name;
    }
    for (const char *name : {"cycles:u", "mem:0x10", "..:x", "a:..", "a:b/c", "a:b\n", "a:[b]"}) {
        EXPECT_FALSE(pm_event_syntax_is_tracepoint(name)) << name;
    }
}

TEST(EventNames, PerfsAnswerMayBeCutAnywhere) {
    require_perf();
    std::string answer = run_ok({"perf", "record", "-N", "-o", "-", "-e", "faults:u", "true"}).out;
    const auto *bytes = reinterpret_cast<const uint8_t *>(answer.data());
    guint found = 0;
    for (size_t size = 0; size < 1000; size++) {
        g_autoptr(GArray) attrs = pm_perf_command_parse(bytes, size);
        ASSERT_GE(attrs->len, found);
        found = attrs->len;
        ASSERT_TRUE(found == 0 || g_array_index(attrs, perf_event_attr, 0).exclude_kernel);
    }
    EXPECT_EQ(found, 1U);
}

TEST(KernelStack, NamesBecomeAddressesInsideTheirFunctions) {
    pm_kernel_addresses *addresses = pm_kernel_addresses_new(
        g_strdup("ffff1000 T futex_wait_queue\nffff1800 d futex_wait\nffff2000 t futex_wait\n"
                 "ffff3000 t p9_rpc\t[9pnet]\n"));
    const char *stack = "[<0>] p9_rpc+0x9/0x20 [9pnet]\n[<0>] gone+0x1/0x2\n"
                        "[<0>] futex_wait+0x5000/0x6000\n";
    uint64_t chain[2] = {};
    EXPECT_EQ(pm_kernel_addresses_of_stack(addresses, stack, chain, 2), 2U);
    EXPECT_THAT(chain, ElementsAre(0xffff3001, 0xffff2001));
    EXPECT_EQ(pm_kernel_addresses_of_stack(addresses, stack, chain, 1), 1U);
    pm_kernel_addresses_free(addresses);
}

class Events : public LevelTest {};
ON_BOTH_LEVELS(Events);

TEST_P(Events, BadSettingsAreRefusedWithTheirCause) {
    EXPECT_THAT(refusal_of({"no:such"}), HasSubstr("no tracepoint or probe 'no:such'"));
    EXPECT_THAT(refusal_of({"nonsense"}), HasSubstr("unknown event 'nonsense'"));
    EXPECT_THAT(refusal_of({.settings = {.frequency = 5, .period = 5}}), HasSubstr("-F or -c"));
    EXPECT_THAT(refusal_of({.settings = {.frequency = 1U << 30}}), HasSubstr("-F needs"));
    EXPECT_THAT(refusal_of({.settings = {.period = 100}}), HasSubstr("nanoseconds"));
    EXPECT_THAT(refusal_of({.settings = {.stack_size = 8}}), HasSubstr("--stack-size needs"));
    EXPECT_THAT(refusal_of({.cgroup = "/tmp"}), HasSubstr("no cgroup"));
}

TEST_P(Events, MissingHardwareIsNoClock) {
    require_perf();
    if (!contains(run({"perf", "stat", "-e", "cycles", "true"}).err, "<not supported>")) {
        skip("this machine counts cycles");
    }
    EXPECT_THAT(refusal_of({"cycles"}), HasSubstr("cannot sample the event 'cycles'"));
    EXPECT_THAT(refusal_of({"cycles:P"}), HasSubstr("cannot sample the event 'cycles:P'"));
}

TEST_P(Events, ATracepointKeepsItsPeriodWhateverOthersDo) {
    Target target;
    Target other;
    Sampling sampling({"syscalls:sys_enter_getpp*", {.period = 1000}}, {target.pid()});
    for (int round = 0; round < 10; round++) {
        target.tell("call", 2000);
        other.tell("call", 3500);
    }
    sampling.stop();
    expect_every_thousandth(sampling, 20);
    EXPECT_GT(sampling.weight("syscalls:sys_enter_getppid"), 0);
}

TEST_P(Events, AProbeKeepsItsPeriod) {
    Probe probe;
    Target target({probe.program});
    Sampling sampling({probe.name, {.period = 1000}}, {target.pid()});
    target.tell("call", 20000);
    sampling.stop();
    expect_every_thousandth(sampling, 20);
}

TEST_P(Events, SeveralRunTogetherAndPerfTranslatesTheRest) {
    require_perf();
    Target target;
    Sampling sampling({"cpu,page-faults,minor-faults/period=500/", {.period = 100}},
                      {target.pid()});
    target.tell("fault", 20000);
    target.tell("spin", 200);
    sampling.stop();
    EXPECT_NEAR(sampling.weight("page-faults"), 20000, 100.0 * g_get_num_processors());
    EXPECT_NEAR(sampling.weight("minor-faults/period=500/"), 20000, 500.0 * g_get_num_processors());
    EXPECT_GT(sampling.weight("cpu"), 0);
    for (const pm_record *record : sampling.where(PM_RECORD_SAMPLE)) {
        const uint64_t periods[] = {1000000000 / PM_SAMPLER_FREQUENCY, 100, 500};
        ASSERT_EQ(record->sample.period, periods[record->sample.event]);
    }
}

TEST_P(Events, AFrequencyEstimatesTheCountFromFewSamples) {
    Target target;
    Sampling sampling({"page-faults", {.frequency = 999, .frame_pointers = true}}, {target.pid()});
    target.tell("fault", 300000);
    sampling.stop();
    EXPECT_LT(sampling.where(PM_RECORD_SAMPLE).size(), 100000U);
    EXPECT_NEAR(sampling.weight("page-faults"), 300000, 75000);
}
