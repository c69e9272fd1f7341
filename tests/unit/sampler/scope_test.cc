// Which processes are sampled, and what is said of them.
#include "support/cpu.h"
#include "unit/sampler/sampling.h"

#include <sys/resource.h>
#include <sys/stat.h>

namespace {

constexpr double SECOND = 1e9;
const pm_sampler_settings FAST = {.frequency = 999};

Sampling::Predicate of_process(uint32_t pid) {
    return [pid](const pm_record &record) { return record.pid == pid; };
}

// The index of the first mapping of such a file since the process's last exec; or -1.
long mapping_index(const Sampling &sampling, uint32_t pid, const std::string &file) {
    long index = -1;
    for (size_t i = 0; i < sampling.records.size(); i++) {
        const pm_record &record = *sampling.records[i];
        if (record.pid == pid && record.kind == PM_RECORD_COMM && record.comm.exec) {
            index = -1;
        } else if (record.pid == pid && record.kind == PM_RECORD_MAPPING && index < 0 &&
                   contains(record.mapping.path, file)) {
            index = static_cast<long>(i);
        }
    }
    return index;
}

uint32_t executed_child(const Sampling &sampling) {
    auto execs = sampling.where(PM_RECORD_COMM, [](auto &record) { return record.comm.exec; });
    return execs.size() == 1 ? execs[0]->pid : 0;
}

// Lowers the test's own limit on open files for good, since it may lack the right to raise it.
void limit_open_files(rlim_t count) {
    rlimit limit = {count, count};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

// Runs the check in a child, whose limits and namespaces end with it.
void in_child(const std::function<void()> &check) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    auto run_and_exit = [&] {
        check();
        _exit(testing::Test::HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

// A cgroup of version 2 with one below it. Its processes must end before it does.
class Cgroup {
  public:
    Cgroup() {
        for (const std::string &line : split(read_file("/proc/self/mounts"))) {
            if (contains(line, " cgroup2 rw")) {
                path = split(line, ' ').at(1) + "/perfmap-test-" + std::to_string(getpid());
            }
        }
        if (path.empty()) {
            skip("no cgroup of version 2 can be made");
        }
        std::filesystem::create_directories(path + "/below");
    }
    ~Cgroup() {
        EXPECT_TRUE(wait_until([&] {
            rmdir((path + "/below").c_str());
            return rmdir(path.c_str()) == 0;
        }));
    }
    Cgroup(const Cgroup &) = delete;
    Cgroup &operator=(const Cgroup &) = delete;
    void move_in(const Target &target, const std::string &folder = ".") const {
        write_file(path + "/" + folder + "/cgroup.procs", std::to_string(target.pid()));
    }

    std::string path;
};

} // namespace

class Scope : public LevelTest {};
ON_BOTH_LEVELS(Scope);

TEST_P(Scope, OnlyWhatWasAskedForIsSeen) {
    Target target;
    Target other;
    Sampling sampling({"cpu,wall", FAST}, {target.pid()});
    other.tell("child", 50);
    other.tell("load", 1);
    other.tell("spin", 50);
    target.tell("spin", 300);
    sampling.stop();
    for (const pm_record *record : sampling.records) {
        ASSERT_EQ(record->pid, target.pid()) << "kind " << record->kind;
    }
    EXPECT_GT(sampling.weight("cpu"), 0.25 * SECOND);
    EXPECT_EQ(sampling.warnings(), "");
    EXPECT_EQ(sampling.where(PM_RECORD_COMM).size(), 2U);
    EXPECT_GE(mapping_index(sampling, target.pid(), "libc.so"), 0);
}

TEST_P(Scope, ChildrenAreFollowedAndProcessesCanBeAdded) {
    Target target;
    Target later;
    Sampling sampling({"cpu", FAST}, {target.pid()});
    target.tell("child", 200);
    later.tell("spin", 100);
    uint64_t added = sampling.cut();
    sampling.add(later.pid());
    sampling.add(later.pid());
    double before = cpu_seconds(static_cast<pid_t>(later.pid()));
    later.tell("load", 1);
    later.tell("spin", 200);
    double used = cpu_seconds(static_cast<pid_t>(later.pid())) - before;
    sampling.stop();
    uint32_t child = executed_child(sampling);
    EXPECT_GT(sampling.weight("cpu", of_process(child)), 0.15 * SECOND);
    EXPECT_GE(mapping_index(sampling, child, "libc.so"), 0);
    EXPECT_EQ(sampling.where(PM_RECORD_EXIT, of_process(child)).size(), 1U);
    EXPECT_NEAR(sampling.weight("cpu", of_process(later.pid())) / SECOND, used, used / 2);
    EXPECT_GE(sampling.where(PM_RECORD_SAMPLE, of_process(later.pid())).at(0)->time, added);
    EXPECT_GE(mapping_index(sampling, later.pid(), "/1.so"), 0);
}

TEST_P(Scope, ALibraryInThePlaceOfAnotherIsNoticedBeforeItsSamples) {
    Target target;
    Sampling sampling({"cpu", FAST}, {target.pid()});
    for (int library : {1, 2}) {
        target.tell("load", library);
        auto loaded = static_cast<uint64_t>(g_get_monotonic_time()) * 1000;
        target.tell("spin", 50);
        sampling.cut();
        long index = mapping_index(sampling, target.pid(), "/" + std::to_string(library) + ".so");
        ASSERT_GE(index, 0) << library;
        auto later = sampling.where(PM_RECORD_SAMPLE, [&](auto &one) { return one.time > loaded; });
        EXPECT_LE(sampling.records[index]->time, later.at(0)->time);
    }
}

// With BPF, the shell's watch is replaced once the target has had threads for a while.
TEST_P(Scope, BriefChildrenOfACommandHaveTheirMappingsThroughout) {
    std::string script = "read line; $0 <&3 & while read line; do /bin/true; echo $line; done";
    TempDir dir;
    ASSERT_EQ(mkfifo((dir / "silent").c_str(), 0600), 0);
    Process shell({"sh", "-c", "exec 3<>silent; " + script, SAMPLED_TARGET},
                  {.directory = dir.path()});
    Sampling sampling({}, {static_cast<uint32_t>(shell.pid())});
    shell.write("start\n");
    for (int round = 0; sampling.cut() - sampling.started < 3.5 * SECOND; round++) {
        shell.write("<" + std::to_string(round) + ">\n");
        shell.wait_for("<" + std::to_string(round) + ">");
    }
    sampling.stop();
    auto briefs = sampling.where(PM_RECORD_COMM,
                                 [](auto &one) { return one.comm.name == std::string("true"); });
    auto is_bare = [&](auto *exec) { return mapping_index(sampling, exec->pid, "libc.so") < 0; };
    EXPECT_FALSE(briefs.empty());
    // One may be starting at the moment of the change.
    EXPECT_LE(std::count_if(briefs.begin(), briefs.end(), is_bare), 1);
}

TEST_P(Scope, ChangesAreGivenAheadOfTheSamples) {
    Target target;
    Sampling sampling({}, {target.pid()});
    pm_record_source *changes = pm_sampler_changes(sampling.sampler);
    target.tell("child", 50);
    std::multiset<pm_record_kind> kinds;
    uint64_t now = static_cast<uint64_t>(g_get_monotonic_time()) * 1000;
    ASSERT_TRUE(wait_until([&] {
        pm_record record;
        while (changes->next(changes, now, &record, nullptr) == PM_READ_RECORD) {
            kinds.insert(record.kind);
        }
        return kinds.count(PM_RECORD_EXIT) == 2; // the child, and the thread that started it
    }));
    EXPECT_EQ(kinds.count(PM_RECORD_FORK), 2U);
    EXPECT_EQ(kinds.count(PM_RECORD_SAMPLE), 0U);
    sampling.stop();
    EXPECT_EQ(sampling.where(PM_RECORD_FORK).size(), 2U);
}

TEST_P(Scope, MappingsAreFoundWhenThreadsOutnumberDescriptors) {
    in_child([] {
        Target target;
        target.tell("idle", 300);
        limit_open_files(200 + 8 * g_get_num_processors());
        Sampling sampling({"off-cpu"}, {target.pid()});
        target.tell("load", 1);
        target.tell("child", 300);
        sampling.stop();
        EXPECT_GE(mapping_index(sampling, target.pid(), "/1.so"), 0);
        if (has_bpf()) {
            EXPECT_GE(mapping_index(sampling, executed_child(sampling), "libc.so"), 0);
            EXPECT_EQ(sampling.warnings(), "");
        } else {
            EXPECT_THAT(sampling.warnings(), HasSubstr("ulimit -n"));
            EXPECT_THAT([&] { Sampling({}, {target.pid()}); },
                        testing::ThrowsMessage<std::runtime_error>(HasSubstr("ulimit -n")));
        }
    });
}

TEST_P(Scope, ACgroupTakesInWhatEntersItAndNothingElse) {
    Cgroup cgroup;
    Target first;
    Target second;
    Target outside;
    cgroup.move_in(first, "below");
    Sampling sampling({"cpu,wall", FAST, cgroup.path});
    outside.tell("child", 50);
    first.tell("child", 100);
    first.tell("brief", 300);
    cgroup.move_in(second);
    second.tell("spin", 100);
    cgroup.move_in(first, "..");
    uint64_t left = sampling.cut();
    first.tell("spin", 50);
    sampling.stop();
    uint32_t child = executed_child(sampling);
    for (const pm_record *record : sampling.records) {
        ASSERT_THAT(record->pid, testing::AnyOf(first.pid(), second.pid(), child));
        ASSERT_TRUE(record->pid != first.pid() || record->time <= left);
    }
    // Each CPU has the timer at both levels, so brief threads count.
    EXPECT_GT(sampling.weight("cpu", of_process(first.pid())), 0.2 * SECOND);
    EXPECT_GT(sampling.weight("cpu", of_process(second.pid())), 0.05 * SECOND);
    EXPECT_GE(mapping_index(sampling, second.pid(), "libc.so"), 0);
    EXPECT_GE(mapping_index(sampling, child, "libc.so"), 0);
}

TEST_P(Scope, BriefThreadsAreSampledOrElseReported) {
    Target target;
    Sampling sampling({}, {target.pid()});
    target.tell("brief", 1000);
    sampling.stop();
    if (has_bpf()) {
        EXPECT_GT(sampling.weight("cpu"), 0.6 * SECOND);
    } else {
        EXPECT_THAT(sampling.warnings(), HasSubstr("run only briefly are missed; raise -F"));
    }
}

TEST_P(Scope, StacksAreCopiedAcrossUnreadablePagesWithBpf) {
    Target target;
    Sampling sampling({}, {target.pid()});
    target.tell("hole", 200);
    sampling.stop();
    auto is_whole = [](const pm_record &record) {
        const pm_sample &sample = record.sample;
        const std::string text = "above the hole";
        size_t holes = 0;
        for (size_t i = 0; sample.holes != nullptr && i < pm_holes_size(sample.stack_size); i++) {
            holes += static_cast<size_t>(__builtin_popcount(sample.holes[i]));
        }
        return holes * PM_STACK_PAGE == 128 << 10 && sample.stack_size < 500 << 10 &&
               memmem(sample.stack, sample.stack_size, text.data(), text.size()) != nullptr;
    };
    double share = sampling.weight("cpu", is_whole) / sampling.weight("cpu");
    EXPECT_NEAR(share, has_bpf() ? 1 : 0, 0.2);
}

TEST_P(Scope, CopiesKeepToTheStackSizeAndChainsHaveNone) {
    Target target;
    Sampling limited({.settings = {.stack_size = 1024}}, {target.pid()});
    Sampling chained({.settings = {.frame_pointers = true}}, {target.pid()});
    target.tell("hole", 200);
    limited.stop();
    chained.stop();
    auto is_limited = [](auto &record) { return record.sample.stack_size == 1024; };
    EXPECT_GT(limited.weight("cpu", is_limited), 0.8 * limited.weight("cpu"));
    auto is_chain = [](auto &record) {
        return record.sample.user_depth > 0 && record.sample.stack == nullptr;
    };
    EXPECT_GT(chained.weight("cpu", is_chain), 0.8 * chained.weight("cpu"));
}

TEST_P(Scope, AThreadThatNeverWakesWeighsEachIntervalExactly) {
    Target target;
    target.tell("idle", 20);
    std::string tasks = "/proc/" + std::to_string(target.pid()) + "/task";
    ASSERT_TRUE(wait_until([&] {
        return std::all_of(std::filesystem::directory_iterator(tasks), {}, [](const auto &task) {
            return contains(read_file(task.path() / "stat"), ") S ");
        });
    }));
    Sampling sampling({"wall,off-cpu", FAST}, {target.pid()});
    auto is_main = [&](const pm_record &record) {
        return record.tid == target.pid() && record.sample.labels.state == PM_THREAD_BLOCKED &&
               record.sample.kernel_depth > 0 && record.sample.form == PM_STACK_COPY;
    };
    for (int interval = 0; interval < 2; interval++) {
        target.tell("spin", 100);
        auto elapsed = static_cast<double>(sampling.cut() - sampling.started);
        EXPECT_EQ(sampling.weight("wall", is_main), elapsed);
        EXPECT_EQ(sampling.weight("off-cpu", is_main), elapsed);
        EXPECT_NEAR(sampling.weight("wall"), 22 * elapsed, elapsed / 2);
    }
    auto runs = [](auto &record) { return record.sample.labels.state == PM_THREAD_RUNNING; };
    EXPECT_GT(sampling.weight("wall", runs), 0.15 * SECOND);
    EXPECT_EQ(sampling.weight("off-cpu", runs), 0);
}
