// Stacks that are no frame-pointer chains, labels, and what a live recording needs.
#include <filesystem>
#include <fstream>

#include "unit/resolve/scene.h"

namespace {

constexpr uint64_t METHOD_A = 0x5000;
constexpr uint64_t METHOD_B = 0x6000;

pm_frame_spec java(const char *name) {
    return {.name = name, .kind = PM_FRAME_COMPILED};
}

class Forms : public Scene {
  protected:
    void SetUp() override {
        recording->recorder = PM_RECORDER_PERFMAP;
        first = add_event("cpu");
        first->monotonic = true;
        journal.load_class("A", 1, METHOD_A);
        journal.load_class("B", 1, METHOD_B);
    }

    pm_event *first = nullptr;
    OldJournal journal;
};

TEST_F(Forms, TheAgentsStacksAreNamedFromTheJournal) {
    start({});
    start_jvm(journal);
    send_calls({{METHOD_B, 3}, {METHOD_A, -1}}, {.labels = {.leaf = "new byte[]"}});
    send_calls({{0x9990, 0}, {METHOD_A, 0}}, {.truncated = true});
    send_calls({}, {.labels = {.leaf = "new byte[]"}});
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java;A.run;B.run;new byte[]", 1},
                                             {"java;[truncated];A.run;[unknown]", 1},
                                             {"java;new byte[]", 1}}));
}

TEST_F(Forms, AThreadsStateIsItsLastFrameButForALeaf) {
    start({"LA;::a"});
    send({.labels = {.state = PM_THREAD_RUNNABLE}}, {START, at(0)});
    send({.labels = {.state = PM_THREAD_RUNNABLE}});
    send({.labels = {.state = PM_THREAD_BLOCKED}}, {START, at(0)});
    send({.labels = {.leaf = "lock Till", .state = PM_THREAD_PINNED}}, {START, at(0)});
    Profile profile = take();
    EXPECT_EQ(lines_of(profile.get()), (Lines{{rooted("A.a;[waiting for CPU]"), 1},
                                              {"java;[waiting for CPU]", 1},
                                              {rooted("A.a"), 1},
                                              {rooted("A.a;[pinned];lock Till"), 1}}));
    EXPECT_EQ(shown_event(profile.get()).doubts.unknown, 0U);
}

TEST_F(Forms, NamesLoseWhatTheProfileLeavesOut) {
    options.detail = PM_DETAIL_NO_INLINE;
    start({});
    send_names({java("A.a"), {.name = "B.b", .kind = PM_FRAME_INLINED}, java("C.c")});
    send_names({java("A.a"), {.name = PM_NAME_INLINED_CODE, .kind = PM_FRAME_MARK}}, {}, PID + 1,
               PID + 2);
    rename(PID + 1, PID + 3, "worker");
    send_names({java("A.a")}, {}, PID + 1, PID + 3);
    EXPECT_EQ(lines_of(take().get()),
              (Lines{{"java;A.a;C.c", 1}, {"[unknown];A.a", 1}, {"worker;A.a", 1}}));
}

TEST_F(Forms, FoldedStacksGetNoRoot) {
    recording->folded = true;
    start({});
    send_names({java("A.a"), java("B.b")});
    send_names({java("A.a")});
    EXPECT_EQ(lines_of(take().get()), (Lines{{"A.a;B.b", 1}, {"A.a", 1}}));
}

TEST_F(Forms, AVirtualThreadIsOneTowerWhicheverCarrierRanIt) {
    options.detail = PM_DETAIL_THREADS;
    start({"LCarrier;::run", "Ljdk/internal/vm/Continuation;::enterSpecial", "LTask;::run"});
    sample({START, at(0), at(1), at(2)}, PID, PID + 1);
    sample({at(0), at(0), at(1), at(2)}, PID, PID + 2);
    send({.labels = {.virtual_thread = 9, .virtual_name = "order-7"}}, {START, at(1), at(2)});
    sample({START, at(0), at(1)});
    EXPECT_EQ(
        lines_of(take().get()),
        (Lines{{"java;[virtual threads];Task.run", 2},
               {"java;[order-7];Task.run", 1},
               {"java;[java];[libstart.so];Carrier.run;jdk.internal.vm.Continuation.enterSpecial",
                1}}));
}

TEST_F(Forms, ThreadsCarryTheLabelsThatTheirProcessHadAtTheTime) {
    options.detail = PM_DETAIL_OWNERS;
    start({});
    sample({START});
    add(PM_RECORD_LABELS, PID, PID, {.labels = {.service = "shop", .unit = "shop.service"}});
    sample({START});
    Profile profile = take();
    std::vector<std::string> labels;
    for (guint i = 0; i < profile->counts->len; i++) {
        uint32_t id = g_array_index(profile->counts, pm_count, i).thread;
        const pm_thread &thread = g_array_index(profile->threads, pm_thread, id);
        labels.push_back(pm_profile_string(profile.get(), thread.service) + std::string("/") +
                         pm_profile_string(profile.get(), thread.unit));
    }
    EXPECT_THAT(labels, testing::UnorderedElementsAre("/", "shop/shop.service"));
}

TEST_F(Forms, ALateSampleIsNamedByTheCodeOfItsOwnTime) {
    journal.compile("Old", SECOND, CODE);
    journal.unload(0, 5 * SECOND);
    journal.compile("New", 6 * SECOND, CODE);
    start({});
    start_jvm(journal);
    for (uint64_t second : {8, 2, 9, 3, 3}) {
        now = second * SECOND;
        send({.form = PM_STACK_WALKED}, {at(0), at(0)});
    }
    EXPECT_EQ(lines_of(take().get()),
              (Lines{{"java;Old.run;Old.run", 3}, {"java;New.run;New.run", 2}}));
}

TEST_F(Forms, AGrowingJournalRenamesOnlyWhatChanged) {
    journal.compile("Old", 1, CODE);
    start({});
    pm_resolver_refresh(resolver);
    start_jvm(journal);
    send({.form = PM_STACK_WALKED}, {at(0), at(1)});
    size_t written = journal.bytes.size();
    journal.compile("Next", now + SECOND, CODE + 256);
    std::ofstream(dir / ("perf-" + std::to_string(PID) + ".journal"), std::ios::app)
        << journal.bytes.substr(written);
    pm_resolver_refresh(resolver);
    now += 2 * SECOND;
    send({.form = PM_STACK_WALKED}, {at(0), at(1)});
    EXPECT_EQ(lines_of(take().get()),
              (Lines{{"java;Old.run;[unknown]", 1}, {"java;Old.run;Next.run", 1}}));
}

// Enough samples for the second thread, which still has places to name when a journal grows or
// goes.
TEST_F(Forms, JournalsGrowAndGoWhileTheirCodeIsNamed) {
    constexpr uint64_t AT_ONCE = 60;
    constexpr uint64_t OFFSETS = 100;
    start({});
    pm_resolver_refresh(resolver);
    Lines expected;
    for (uint32_t pid = PID + 1; pid <= PID + 4; pid++) {
        OldJournal growing;
        rename(pid, pid, "java", true);
        map_code(pid, CODE, CODE, "//anon");
        start_jvm(growing, pid);
        for (uint64_t method = 0; method < 2 * AT_ONCE; method++) {
            std::string name = "C" + std::to_string(pid) + "x" + std::to_string(method);
            size_t written = growing.bytes.size();
            growing.compile(name, 1, CODE + method * 256);
            std::ofstream(dir / ("perf-" + std::to_string(pid) + ".journal"), std::ios::app)
                << growing.bytes.substr(written);
            expected["java;" + name + ".run"] = OFFSETS;
            if ((method + 1) % AT_ONCE != 0) {
                continue;
            }
            pm_resolver_refresh(resolver);
            for (uint64_t i = 0; i < AT_ONCE * OFFSETS; i++) {
                send({.form = PM_STACK_WALKED}, {at(method - i % AT_ONCE, i / AT_ONCE)}, pid, pid);
            }
        }
        pm_resolver_forget_process(resolver, pid);
    }
    EXPECT_TRUE(lines_of(take().get()) == expected);
}

TEST_F(Forms, AStrippedLibraryWithManyAddressesGetsANote) {
    std::string library = dir / "libbare.so";
    run_ok({require_tool("gcc"), "-shared", "-s", "-o", library,
            dir.write("bare.c", "__asm__(\".text; .skip 65536\");")});
    options.symfs = "/";
    start({});
    map_code(PID, 4 * CODE, CODE, library.c_str());
    for (uint64_t i = 0; i < 100; i++) {
        send({.form = PM_STACK_WALKED}, {4 * CODE + 0x8000 + i});
    }
    EXPECT_THAT(notes_of(take().get()), HasSubstr("libbare.so is stripped"));
}

size_t open_descriptors() {
    std::filesystem::directory_iterator all("/proc/self/fd");
    return static_cast<size_t>(std::distance(begin(all), end(all)));
}

TEST_F(Forms, JvmsThatHaveEndedHoldNoDescriptors) {
    start({});
    size_t before = open_descriptors();
    for (uint32_t pid = PID + 1; pid <= PID + 200; pid++, now += SECOND / 4) {
        OldJournal own;
        own.compile("C" + std::to_string(pid % 2), 1, CODE);
        rename(pid, pid, "java", true);
        start_jvm(own, pid);
        send({.form = PM_STACK_WALKED}, {at(0)}, pid, pid);
        add(PM_RECORD_EXIT, pid, pid);
    }
    EXPECT_LT(open_descriptors(), before + 12);
    EXPECT_EQ(lines_of(take().get()), (Lines{{"java;C0.run", 100}, {"java;C1.run", 100}}));
}

struct ShortCopy {
    pm_recorder recorder;
    uint32_t size, limit;
    const char *remedy;
};

class Remedies : public Scene, public testing::WithParamInterface<ShortCopy> {};

TEST_P(Remedies, ForShortCopiesCanBeFollowed) {
    recording->recorder = GetParam().recorder;
    pm_event *copied = add_event("cpu");
    copied->stack_size = GetParam().size;
    copied->stack_size_limit = GetParam().limit;
    start({});
    send({.form = PM_STACK_WALKED, .truncated = true, .findings = {.copy_too_short = true}},
         {START});
    std::string notes = notes_of(take().get());
    EXPECT_THAT(notes, HasSubstr(GetParam().remedy));
    EXPECT_EQ(contains(notes, "perfmap record"), GetParam().recorder == PM_RECORDER_PERF);
    EXPECT_EQ(contains(notes, "--stack-size"), GetParam().size < GetParam().limit);
}

INSTANTIATE_TEST_SUITE_P(
    Each, Remedies,
    testing::Values(ShortCopy{PM_RECORDER_PERF, 8192, 0, "dwarf,65528"},
                    ShortCopy{PM_RECORDER_PERF, 65528, 0, "perf can copy no more"},
                    ShortCopy{PM_RECORDER_PERFMAP, 8192, 65528, "larger --stack-size"},
                    ShortCopy{PM_RECORDER_PERFMAP, 65528, 65528, "need BPF"},
                    ShortCopy{PM_RECORDER_PERFMAP, 1 << 20, 1 << 20, "No more can be copied"}));

TEST_F(Forms, ALiveRecordingIsNotToldOfOptionsThatItRefuses) {
    start({});
    map_code(PID + 1, CODE, CODE, "//anon");
    sample({at(0)}, PID + 1, PID + 1);
    EXPECT_THAT(notes_of(take().get()),
                testing::AllOf(HasSubstr("wrote no map"), Not(HasSubstr("--jit-dir"))));
}

} // namespace
