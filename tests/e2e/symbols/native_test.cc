// Native and kernel names in real recordings, also after the files have changed or moved.
#include "support/support.h"

#include <map>

namespace {

// Runs `function`, and then spends about as long in the kernel and in the vDSO. The name is also
// in its data, because a build id does not cover the symbol table.
void build_program(const std::string &path, const std::string &function, const Args &flags = {}) {
    std::string source = R"(
        #include <time.h>
        #include <unistd.h>
        const char name[] = NAME;
        static void HOT(void) { for (volatile long i = 0; i < 40000; i++) {} }
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 5) {
                HOT();
                for (int i = 0; i < 50; i++) getppid();
                for (int i = 0; i < 1000; i++) time(0);
            }
        })";
    run_ok(Args{require_tool("gcc"), "-DHOT=" + function, "-DNAME=\"" + function + "\"", "-o", path,
                "-xc", "-"} +
               flags,
           {.input = source});
}

class NativeNames : public testing::Test {
  protected:
    Result resolve_with(const std::string &recording, const Args &options = {}) const {
        return run_ok(Args{perfmap(), "resolve", "-i", recording} + options,
                      {.env = {"PERF_BUILDID_DIR=" + dir / "cache", "DEBUGINFOD_URLS"}});
    }

    void expect_refusal_after_rebuild(const std::string &recording, const Args &flags = {}) const {
        Folded before(resolve_with(recording).out);
        EXPECT_GT(before.leaf_share("original"), 0.1) << before;
        build_program(program, "impostor", flags);
        Result after = resolve_with(recording);
        EXPECT_THAT(after.out, Not(HasSubstr("impostor")));
        EXPECT_GE(Folded(after.out).leaf_share("[shop]"), before.leaf_share("original"));
        EXPECT_THAT(after.err, HasSubstr(program));
    }

    TempDir dir;
    std::string program = dir / "shop";
};

TEST_F(NativeNames, AgreeWithPerfOnEveryKindOfCode) {
    build_program(program, "original", {"-no-pie"});
    // perf names the vDSO only from the copy in its cache.
    const Args perf = {"perf", "--buildid-dir", dir / "perfs-cache"};
    std::string recording = dir / "perf.data";
    require_perf();
    run_ok(perf + Args{"record", "--no-bpf-event", "-F", "5000", "-o", recording, program});
    std::map<std::string, uint64_t> theirs;
    for (const std::string &line :
         split(run_ok(perf + Args{"script", "-i", recording, "-F", "ip,sym"}).out)) {
        theirs[line.substr(line.rfind(' ') + 1)]++;
    }
    std::map<std::string, uint64_t> ours;
    for (const Stack &stack : Folded(resolve_with(recording).out).stacks) {
        ours[stack.frames.back()] += stack.weight;
    }
    EXPECT_EQ(ours["original"], theirs["original"]);
    EXPECT_GT(ours["getppid"], 0U);
    EXPECT_EQ(ours["do_syscall_64_[k]"], theirs["do_syscall_64"]);
    EXPECT_GT(ours["__vdso_time"], 0U);
    EXPECT_EQ(ours["__vdso_time"], theirs["__vdso_time"]);
    EXPECT_EQ(ours["[kernel]_[k]"] + ours["[kernel]"], 0U);
}

TEST_F(NativeNames, RebuiltProgramIsRefusedByBuildId) {
    build_program(program, "original");
    expect_refusal_after_rebuild(Recording({program}).path);
}

TEST_F(NativeNames, RebuiltProgramIsRefusedWithoutBuildId) {
    build_program(program, "original", {"-Wl,--build-id=none"});
    expect_refusal_after_rebuild(Recording({program}).path, {"-Wl,--build-id=none"});
}

TEST_F(NativeNames, RebuiltProgramIsRefusedForAPipe) {
    build_program(program, "original");
    expect_refusal_after_rebuild(
        dir.write("pipe.data", run_ok(perf_record("-", {"-g", "--", program})).out));
}

TEST_F(NativeNames, ProgramRebuiltWhileRecordingKeepsItsSamplesApart) {
    build_program(program, "original");
    build_program(dir / "next", "successor");
    Recording recording({"sh", "-c", "./shop && mv next shop && ./shop"}, {"-g"},
                        {.directory = dir.path()});
    Folded profile(resolve_with(recording.path).out);
    EXPECT_GT(profile.leaf_share("successor"), 0.05) << profile;
    EXPECT_GT(profile.leaf_share("[shop]"), 0.05) << profile;
}

TEST_F(NativeNames, OverlayFilesAreRecognisedWithoutBuildId) {
    require_root();
    run_ok({"mkdir", "lower", "upper", "work", "merged"}, {.directory = dir.path()});
    build_program(dir / "lower/kept", "in_lower");
    build_program(dir / "lower/copied", "copied_up");
    std::string script = R"(
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged || exit 77
        chmod 700 merged/copied
        perf record --no-bpf-event -o - sh -c 'merged/kept; merged/copied' | "$0" resolve -i -)";
    Result result = run({require_tool("unshare"), "--mount", "sh", "-c", script, perfmap()},
                        {.directory = dir.path()});
    if (result.status == 77) {
        skip("overlayfs cannot be mounted here: " + result.err);
    }
    EXPECT_GT(Folded(result.out).leaf_share("in_lower"), 0.05) << result;
    EXPECT_GT(Folded(result.out).leaf_share("copied_up"), 0.05) << result;
}

TEST_F(NativeNames, AnotherMachineGetsTheSameFromCopies) {
    build_program(program, "original");
    Recording recording({program});
    Folded here(resolve_with(recording.path).out);
    write_file(dir / "root" + program, read_file(program));
    build_program(program, "impostor");
    std::string kallsyms = read_file("/proc/kallsyms");
    std::string marked; // to tell that the copy was read
    for (const std::string &line : split(kallsyms)) {
        marked += line + (contains(line + "\n", "getppid\n") ? "_from_copy\n" : "\n");
    }
    Folded there(resolve_with(recording.path, {"--symfs", dir / "root", "--kallsyms",
                                               dir.write("kallsyms", marked)})
                     .out);
    EXPECT_EQ(there.total(), here.total());
    EXPECT_EQ(there.with("original").total(), here.with("original").total());
    EXPECT_GT(there.with("getppid_from_copy_[k]").total(), 0U) << there;
    EXPECT_EQ(there.with("getppid_from_copy_[k]").total(), here.with("getppid_[k]").total());
}

TEST_F(NativeNames, PerfsCacheOutlivesTheProgram) {
    require_perf();
    build_program(program, "original");
    run_ok({"perf", "--buildid-dir", dir / "cache", "record", "--no-bpf-event", "-o",
            dir / "perf.data", program});
    std::string before = resolve_with(dir / "perf.data").out;
    build_program(program, "impostor");
    EXPECT_THAT(before, HasSubstr("original"));
    EXPECT_EQ(resolve_with(dir / "perf.data").out, before);
}

} // namespace
