// AArch64 with pages of 16 KiB and pointer authentication, running the portable archive.
#include "../e2e/unwind/graphs.h"
#include "guest.h"

namespace {

std::string java(int version) {
    return "/usr/lib/jvm/java-" + std::to_string(version) +
           "-openjdk-arm64/bin/java -XX:+UseSerialGC -cp \"$classes\" ";
}

class AArch64 : public testing::Test {
  protected:
    void SetUp() override {
        if (!guest) {
            guest = std::make_unique<Guest>("aarch64");
        }
    }

    static void TearDownTestSuite() {
        guest.reset();
    }

    static Folded record(const std::string &arguments, const std::string &setting = "") {
        Result result = guest->record(arguments, setting);
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_THAT(result.err, Not(HasSubstr("thread dump")));
        return Folded(result.out);
    }

    // Records with perf in the guest, and resolves on this machine.
    static Folded perf(const std::string &flags, const std::string &jvm) {
        guest->run_ok(
            "perf record -q -N -B --no-bpf-event -k mono -e cpu-clock -F 499 -o /tmp/data " +
            flags + " -p " + jvm + " sleep 4 && cp /tmp/data /tmp/perf-" + jvm +
            ".journal . && rm /tmp/data");
        return resolve(guest->shared / "data",
                       {"--threads", "--jit-dir", guest->shared.path(), "--symfs", guest->root})
            .with("[main]");
    }

    static void compile_library(const std::string &name) {
        std::string headers = default_jdk().home + "/include";
        support::run_ok({require_tool("aarch64-linux-gnu-gcc"), "-O2", "-shared", "-fPIC",
                         "-D_GNU_SOURCE", "-I" + headers, "-I" + headers + "/linux",
                         source_path("tests/workloads/" + name + ".c"), "-o",
                         guest->shared / ("lib" + name + ".so")});
    }

    static inline std::unique_ptr<Guest> guest;
};

} // namespace

TEST_F(AArch64, TheKnownGraphIsExactAfterAttachingToAJvmWithNoFlags) {
    ASSERT_EQ(guest->run_ok("/busybox grep -m1 KernelPageSize /proc/self/smaps").out.find(" 4 kB"),
              std::string::npos);
    std::string jvm = guest->start(java(21) + "CallGraph 900000");
    std::string arguments = "--threads -F 499 -d 4 -p " + jvm;
    Result result = guest->record(arguments);
    EXPECT_THAT(result.err, HasSubstr("sampler: BPF"));
    expect_share("exact with BPF", Folded(result.out).with("[main]"), is_exact, 0.995);
    expect_share("exact with rings", record(arguments, "PERFMAP_SAMPLER=rings").with("[main]"),
                 is_exact, 0.995);

    expect_share("whole waits with rings",
                 record("-e wall -d 1 -p " + jvm, "PERFMAP_SAMPLER=rings").with("pthread_cond_"),
                 is_whole, 0.97);

    Result traced = guest->run_ok("\"$perfmap\" trace java.util.zip.Deflater.reset -d 3 -p " + jvm);
    EXPECT_THAT(traced.out, HasSubstr("java.util.zip.Deflater.reset"));
    guest->run_ok("kill -9 " + jvm);
}

TEST_F(AArch64, PerfsRecordingsResolveOnThisMachine) {
    std::string jvm = guest->start(
        java(25) + "-agentpath:\"$agent\" -XX:UseBranchProtection=pac-ret CallGraph 900000");
    Folded chains = perf("-g", jvm);
    expect_share("no false call", chains, std::not_fn(has_false_call), 0.999);
    expect_share(
        "the leaf's caller from lr", chains.with(".size"),
        [](const Stack &s) { return s.has_call(".megamorphic", ".size"); }, 0.99);
    expect_share("exact", perf("--call-graph dwarf,32768 -m 256", jvm), is_exact, 0.995);
    guest->run_ok("kill -9 " + jvm);
}

TEST_F(AArch64, VirtualThreadsHaveTheirFrozenFrames) {
    Folded folded = record("-F 499 -- " + java(25) + join(virtual_frames(600), " "));
    expect_share("exact", folded.where(is_in_task), is_exact_task, 0.995);
}

TEST_F(AArch64, EachEventFindsItsProblem) {
    compile_library("problems");
    guest->run_ok("\"$perfmap\" record -e all --save /tmp/all -o /tmp/all.txt -- " + java(21) +
                  "-Djava.library.path=. Problems alloc live lock wall native-memory collect");
    for (const auto &[event, method] : {std::pair{"cpu", "waste"},
                                        {"wall", "awaitReply"},
                                        {"off-cpu", "awaitReply"},
                                        {"lock", "payAtTill"},
                                        {"alloc", "wasteSmall"},
                                        {"live", "hoard"},
                                        {"native-memory", "leakBlocks"}}) {
        Folded folded(
            guest
                ->run_ok(std::string("\"$perfmap\" resolve -i /tmp/all --format folded --event ") +
                         event)
                .out);
        expect_share(
            event, folded.with(std::string("Problems.") + method),
            [](const Stack &s) { return !s.has("[truncated]"); }, 0.9);
    }
}

TEST_F(AArch64, SignalHandlersArePassed) {
    compile_library("hardframes");
    guest->run_ok("cp libhardframes.so /tmp");
    Folded signals =
        record("-F 499 -- " + java(25) + "-Dlibrary=/tmp/libhardframes.so HardFrames 500 signal");
    expect_share(
        "in a handler", signals.with("spinning_handler"),
        [](const Stack &s) { return is_whole(s) && s.has("HardFrames.main"); }, 0.97);
}
