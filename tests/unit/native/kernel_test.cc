#include "unit/native/library.h"

#include "native/identity.h"
#include "native/kernel.h"

#include <sys/stat.h>

namespace {

const uint64_t listed_text = 0xffffffff81000000;
const uint64_t listed_module = 0xffffffffc0400000;
const uint64_t text_size = 0x3000;
const pm_build_id recorded_id = {20, {0xab, 0xcd}};

const char *const kallsyms = "0000000000000000 A fixed_percpu_data\n"
                             "ffffffff81000000 T _stext\n"
                             "ffffffff81000000 T _text\n"
                             "ffffffff81000000 t startup\n"
                             "ffffffff81001000 T __sched_text_start\n"
                             "ffffffff81001000 t __schedule\n"
                             "ffffffff81001800 t __do_sys_getpid\n"
                             "ffffffff81001800 T __ia32_sys_getpid\n"
                             "ffffffff81001800 T __x64_sys_getpid\n"
                             "ffffffff81002000 t tcp_ack.isra.0\n"
                             "ffffffff81003000 T _etext\n"
                             "ffffffff81004000 D jiffies\n"
                             "ffffffffc0400200 t nat_out\t[nf_nat]\n"
                             "ffffffffc0400000 t nat_in\t[nf_nat]\n"
                             "ffffffffc0402000 d nat_table\t[nf_nat]\n"
                             "ffffffffc0500000 t bpf_prog_1\t[bpf]\n";

class Kernel : public NativeTest {
  protected:
    ~Kernel() override {
        pm_kernel_free(kernel);
    }

    // Starts over with a recording of a kernel at `text`. `file` is --kallsyms, or "".
    void record(const std::string &file, uint64_t text, const pm_build_id &id = {},
                uint64_t size = text_size) {
        pm_kernel_free(kernel);
        kernel = pm_kernel_new(file.empty() ? nullptr : file.c_str(), &origin);
        pm_kernel_add_mapping(kernel, "[kernel.kallsyms]_text", text, size, text, &id);
        pm_kernel_prefetch(kernel);
    }
    void record_module(const char *path, uint64_t start) const {
        pm_kernel_add_mapping(kernel, path, start, 0x3000, 0, nullptr);
    }
    std::string name(uint64_t address) const {
        const char *symbol = pm_kernel_symbol(kernel, address);
        return symbol != nullptr ? symbol : pm_kernel_module(kernel, address);
    }
    std::string problem() const {
        return pm_kernel_problem(kernel) != nullptr ? pm_kernel_problem(kernel) : "";
    }

    pm_origin origin = {};
    pm_kernel *kernel = nullptr;
    std::string file = dir.write("kallsyms", kallsyms);
};

TEST_F(Kernel, NamesCodeAndNothingElse) {
    record(file, listed_text);
    EXPECT_EQ(name(listed_text + 0xfff), "startup");
    EXPECT_EQ(name(listed_text + 0x1000), "__schedule");
    EXPECT_EQ(name(listed_text + 0x1801), "__x64_sys_getpid");
    EXPECT_EQ(name(listed_text + 0x2fff), "tcp_ack");
    for (uint64_t address : {listed_text - 1, listed_text + 0x3000, listed_text + 0x4000,
                             listed_module, listed_module + 0x100000, uint64_t(8)}) {
        EXPECT_EQ(name(address), "[kernel]");
    }
    EXPECT_EQ(problem(), "");
}

TEST_F(Kernel, FollowsKaslrForTheKernelAndEachModule) {
    for (int64_t slide : {0, 0x1e00000, -0x200000}) {
        uint64_t module = listed_module - slide / 2;
        record(file, listed_text + slide);
        record_module("/lib/modules/6.1.0/kernel/nf-nat.ko.xz", module);
        record_module("[ext4]", module + 0x2000);
        EXPECT_EQ(name(listed_text + slide + 0x1000), "__schedule");
        EXPECT_EQ(name(module + 0x1ff), "nat_in");
        EXPECT_EQ(name(module + 0x200), "nat_out");
        EXPECT_EQ(name(module + 0x1000), "[nf_nat]");
        EXPECT_EQ(name(module + 0x2000), "[ext4]");
        EXPECT_THAT(problem(), HasSubstr("module ext4"));
    }
}

TEST_F(Kernel, ListOfAnotherBuildIsRefused) {
    record(file, listed_text, {}, text_size + 0x10);
    EXPECT_EQ(name(listed_text), "[kernel]");
    EXPECT_THAT(problem(), HasSubstr("is of another kernel"));
}

TEST_F(Kernel, OlderPerfsOpenEndedMappingSaysNothingOfTheBuild) {
    record(file, listed_text, {}, UINT64_MAX - listed_text);
    EXPECT_EQ(name(listed_text), "startup");
    record(file, listed_text, {}, listed_module - listed_text);
    record_module("[nf_nat]", listed_module);
    EXPECT_EQ(name(listed_text), "startup");
}

TEST_F(Kernel, UselessListsSayWhy) {
    const std::pair<std::string, std::string> cases[] = {
        {dir.write("zeros", "0000000000000000 T _text\n0000000000000000 t a\n"), "kptr_restrict"},
        {dir.write("prose", "no symbols here\n"), "ADDRESS TYPE NAME"},
        {dir / "absent", "No such file"},
        {"/dev/zero", "larger than the limit"}};
    for (const auto &[path, cause] : cases) {
        record(path, listed_text);
        EXPECT_EQ(name(listed_text), "[kernel]");
        EXPECT_THAT(problem(), testing::AllOf(HasSubstr(path), HasSubstr(cause)));
    }
}

TEST_F(Kernel, ListFromAnEditorReadsTheSame) {
    record(dir.write("edited", "\xef\xbb\xbf" + join(split(kallsyms), " \r\n\r\n")), listed_text);
    record_module("[nf_nat]", listed_module);
    EXPECT_EQ(name(listed_text + 0x2000), "tcp_ack");
    EXPECT_EQ(name(listed_module), "nat_in");
}

TEST_F(Kernel, CutListGivesRightNamesOrNone) {
    const std::string whole = kallsyms;
    for (size_t size = 0; size < whole.size(); size++) {
        record(dir.write("cut", whole.substr(0, size)), listed_text);
        record_module("[nf_nat]", listed_module);
        EXPECT_THAT(name(listed_text + 0x2800), testing::AnyOf("[kernel]", "tcp_ack")) << size;
        EXPECT_THAT(name(listed_text + 0x1900), testing::AnyOf("[kernel]", HasSubstr("getpid")))
            << size;
    }
}

TEST_F(Kernel, PerfsCacheServesAKernelThatNoLongerRuns) {
    record("", listed_text + 0x200000, recorded_id);
    EXPECT_EQ(name(listed_text + 0x201000), "[kernel]");
    EXPECT_THAT(problem(), HasSubstr("--kallsyms"));

    write_file(cache + "/.build-id/ab/cd" + std::string(36, '0') + "/kallsyms", kallsyms);
    record("", listed_text + 0x200000, recorded_id);
    record_module("[nf_nat]", listed_module);
    EXPECT_EQ(name(listed_text + 0x201000), "__schedule");
    EXPECT_EQ(name(listed_module), "[nf_nat]") << "the copy may have another build of it";
}

TEST_F(Kernel, SavedListIsPrivateAndNamesItsKernel) {
    std::string saved = dir / "saved";
    record(file, listed_text, recorded_id);
    ASSERT_EQ(name(listed_text), "startup");
    ASSERT_TRUE(pm_kernel_save(kernel, saved.c_str(), nullptr));
    EXPECT_THAT(read_file(saved), testing::EndsWith(kallsyms));
    struct stat status = {};
    ASSERT_EQ(stat(saved.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);

    record(saved, listed_text, recorded_id);
    EXPECT_EQ(name(listed_text), "startup");
    record(saved, listed_text, {20, {0x12}});
    EXPECT_EQ(name(listed_text), "[kernel]");
    EXPECT_THAT(problem(), HasSubstr("build id"));
}

TEST_F(Kernel, RunningKernelIsUsedOnlyWhenItIsTheRecordedOne) {
    require_root();
    std::string running = read_file("/proc/kallsyms");
    auto address_of = [&](const std::string &symbol) {
        size_t end = running.find(" T " + symbol + "\n");
        return end != std::string::npos ? std::stoull(running.substr(end - 16, 16), nullptr, 16)
                                        : 0;
    };
    uint64_t text = address_of("_text");
    uint64_t size = address_of("_etext") - text;
    uint64_t schedule = address_of("schedule");
    pm_build_id id = pm_build_id_of_notes("/sys/kernel/notes");
    if (text == 0 || id.size == 0) {
        skip("this kernel hides its addresses or has no build id");
    }
    const uint64_t slide = 0x200000;
    record("", text, {}, size);
    EXPECT_EQ(name(schedule), "schedule");
    record("", text + slide, id, size);
    EXPECT_EQ(name(schedule + slide), "schedule");

    // That left a private copy, which serves the next recording of this kernel.
    g_autofree char *hex = pm_build_id_hex(&id);
    std::string copy = dir / "own-cache/perfmap/kallsyms/" + hex;
    struct stat status = {};
    ASSERT_EQ(stat(copy.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);
    std::string copied = read_file(copy);
    write_file(copy, copied.replace(copied.find(" T schedule\n"), 12, " T imitated\n"));
    record("", text + slide, id, size);
    EXPECT_EQ(name(schedule + slide), "imitated");

    auto expect_refusal = [&](const std::string &cause) {
        EXPECT_EQ(name(schedule), "[kernel]");
        EXPECT_THAT(problem(), HasSubstr(cause));
    };
    record("", text, recorded_id, size);
    expect_refusal("build id differs");
    record("", text + slide, {}, size);
    expect_refusal("another boot");
    record("", 0, id, 0);
    expect_refusal("kptr_restrict");
    origin.recorded_by = 1;
    record("", text, {}, size);
    expect_refusal("earlier boot");
    origin = {.os_release = "3.8.11"};
    record("", text, {}, size);
    expect_refusal("release differs");
}

} // namespace
