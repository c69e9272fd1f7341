#include "support/support.h"

#include "host/system.h"
#include "live/targets.h"
#include "resolve/jit_files.h"
#include "unit/jit/journals.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace {

// The content behind a descriptor, or the error.
std::string content_of(int fd, const GError *error) {
    if (fd < 0) {
        return error->message;
    }
    std::string content = read_file("/proc/self/fd/" + std::to_string(fd));
    close(fd);
    return content;
}

long descriptors() {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
}

// The test's own process stands for a JVM.
class Targets : public testing::Test {
  protected:
    void SetUp() override {
        remove_files_at_exit(getpid());
        fs::remove(journal);
        saved = pm_saved_new((dir / "saved").c_str(), nullptr);
        pm_targets_settings settings = {
            .plan = &plan, .saved = saves ? saved : nullptr, .owns_agents = true};
        targets = pm_targets_new(&settings);
        pm_targets_stop(targets); // nothing is attached
        note_mapping(getpid(), "/opt/jdk/libjvm.so", 1);
    }
    void TearDown() override {
        pm_targets_free(targets, nullptr);
        pm_saved_free(saved);
    }

    void note_fork(pid_t pid, uint64_t time) {
        pm_record record = {.kind = PM_RECORD_FORK, .time = time};
        record.pid = record.tid = pid;
        pm_targets_note(targets, &record);
    }
    void note_mapping(pid_t pid, const std::string &path, uint64_t inode) {
        pm_record record = {.kind = PM_RECORD_MAPPING};
        record.pid = record.tid = pid;
        record.mapping = {.path = path.c_str(), .inode = inode, .executable = true};
        pm_targets_note(targets, &record);
    }
    std::string open_journal(pid_t pid = getpid()) const {
        g_autoptr(GError) error = nullptr;
        pm_files *files = pm_targets_files(targets);
        int fd = files->open_jit(files, pid, journal_path(pid).c_str(), &error);
        return content_of(fd, error);
    }
    std::string open_mapped(const std::string &path, uint64_t inode) const {
        g_autoptr(GError) error = nullptr;
        pm_files *files = pm_targets_files(targets);
        int fd = files->open_mapped(files, getpid(), path.c_str(), inode, &error);
        return content_of(fd, error);
    }
    // Writes a file and tells of its mapping. Returns its inode.
    uint64_t load(const std::string &name, const std::string &content) {
        struct stat status {};
        stat(dir.write(name, content).c_str(), &status);
        note_mapping(getpid(), dir / name, status.st_ino);
        return status.st_ino;
    }
    std::string saved_journal(pid_t pid) const {
        return dir / "saved/" + fs::path(journal_path(pid)).filename().string();
    }

    TempDir dir;
    std::string journal = journal_path(getpid());
    pm_attachment_plan plan = {};
    bool saves = true;
    pm_saved *saved = nullptr;
    pm_targets *targets = nullptr;
};

TEST_F(Targets, RefuseALinkAFifoAndAnotherUsersFile) {
    fs::create_symlink(dir.write("secret", "secret"), journal);
    EXPECT_THAT(open_journal(), HasSubstr("is a symbolic link"));
    ASSERT_TRUE(pm_targets_finish_saving(targets, nullptr));
    EXPECT_FALSE(exists(saved_journal(getpid())));

    fs::remove(journal);
    ASSERT_EQ(mkfifo(journal.c_str(), 0600), 0);
    EXPECT_THAT(open_journal(), HasSubstr("is not a regular file"));

    require_root();
    fs::remove(journal);
    write_file(journal, "planted");
    ASSERT_EQ(chown(journal.c_str(), 65534, 65534), 0);
    EXPECT_THAT(open_journal(), HasSubstr("belongs to another user"));
}

TEST_F(Targets, HoldAndSaveEveryGenerationOfAJournal) {
    for (const char *generation : {"one ", "two ", "three"}) {
        write_file(journal, generation);
        pm_targets_poll(targets);
        fs::remove(journal);
    }
    for (const char *generation : {"one ", "two ", "three", "three"}) {
        EXPECT_EQ(open_journal(), generation);
        pm_targets_poll(targets);
    }
    ASSERT_TRUE(pm_targets_finish_saving(targets, nullptr));
    EXPECT_EQ(read_file(saved_journal(getpid())), "one two three");
}

// In generation N, from second 10 N on, the class 'A' + N has code for two seconds.
class Renewals : public Targets {
  protected:
    static constexpr int kTag = 7;

    Renewals() {
        saves = false;
    }

    void put(const journals::Writer &file) {
        fs::remove(journal);
        write_file(journal, file.bytes);
        pm_targets_poll(targets);
    }
    void renew(int times) {
        for (int i = 0; i < times; i++) {
            uint64_t start = (10 * generations + 1) * PM_SECOND;
            journals::Writer file(start, generations == 0 ? PM_START_LAUNCH : PM_START_RENEWAL,
                                  kTag);
            uint64_t code = file.load(static_cast<char>('A' + generations), start + PM_SECOND);
            file.unload(code, start + 3 * PM_SECOND);
            file.stop(start + 10 * PM_SECOND, PM_STOP_SUPERSEDED);
            put(file);
            generations++;
        }
    }
    pm_jit *open(pm_jit_files *files) const {
        pm_jit_query query = {.pid = static_cast<uint32_t>(getpid()), .is_jvm = true};
        query.owns = [](const void *, const pm_jit_identity *it) { return it->tag == kTag; };
        return pm_jit_files_open(files, &query, nullptr);
    }
    // The class that ran in each generation; '-' where it is not known.
    std::string history(pm_jit *jit) const {
        std::string classes;
        for (uint64_t i = 0; i < generations; i++) {
            const pm_code *code = pm_jit_find(jit, journals::place, (10 * i + 3) * PM_SECOND).code;
            size_t count = 0;
            classes +=
                code != nullptr
                    ? *pm_method_name(jit, pm_jit_frames(jit, code, 0, &count)->method, false)
                    : '-';
        }
        return classes;
    }

    uint64_t generations = 0;
};

TEST_F(Renewals, BeforeTheFirstSampleAndBetweenRefreshesLoseNoName) {
    g_autoptr(pm_jit_files) files = pm_jit_files_new(pm_targets_files(targets), nullptr);
    long before = descriptors();
    renew(3);
    g_autoptr(pm_jit) jit = open(files);
    ASSERT_NE(jit, nullptr);
    EXPECT_EQ(history(jit), "ABC");
    renew(3);
    EXPECT_TRUE(pm_jit_files_refresh(files, getpid(), jit));
    EXPECT_EQ(history(jit), "ABCDEF");
    pm_targets_poll(targets);
    EXPECT_EQ(descriptors(), before + 2); // the newest file, for the target and for the resolver
}

TEST_F(Renewals, DoNotStartFromAnEarlierProcesssJournal) {
    put(journals::Writer(PM_SECOND, PM_START_LAUNCH, kTag + 1));
    renew(2);
    g_autoptr(pm_jit_files) files = pm_jit_files_new(pm_targets_files(targets), nullptr);
    g_autoptr(pm_jit) jit = open(files);
    ASSERT_NE(jit, nullptr);
    EXPECT_EQ(history(jit), "AB");
}

TEST_F(Renewals, OfAJvmWithoutSamplesAreHeldUntilTheIntervalEnds) {
    long before = descriptors();
    uint64_t start = pm_system_now() - 1;
    renew(5);
    pm_targets_forget_before(targets, start);
    pm_targets_poll(targets);
    EXPECT_EQ(descriptors(), before + 5);
    pm_targets_forget_before(targets, pm_system_now());
    pm_targets_poll(targets);
    EXPECT_EQ(descriptors(), before + 1);
}

TEST_F(Targets, CleanUpAfterAProcessWhosePidIsReused) {
    Process brief({"true"});
    brief.wait();
    write_file(journal_path(brief.pid()), "earlier");
    note_fork(brief.pid(), pm_system_now() - 2 * PM_SECOND);
    note_mapping(brief.pid(), "/opt/jdk/libjvm.so", 1);
    note_fork(brief.pid(), pm_system_now() - PM_SECOND);
    // Its samples are still held back.
    EXPECT_EQ(open_journal(brief.pid()), "earlier");

    // Only the earlier one has been gone for long.
    g_autoptr(GArray) free_pids = pm_targets_release(targets, pm_system_now());
    EXPECT_EQ(free_pids->len, 0U);
    EXPECT_FALSE(exists(journal_path(brief.pid())));
    EXPECT_EQ(read_file(saved_journal(brief.pid())), "earlier");
}

TEST_F(Targets, HoldEachBinaryThatAPathHasLedTo) {
    uint64_t first = load("lib.so", "first");
    fs::remove(dir / "lib.so");
    uint64_t second = load("lib.so", "second");
    fs::remove(dir / "lib.so");
    EXPECT_EQ(open_mapped(dir / "lib.so", first), "first");
    EXPECT_EQ(open_mapped(dir / "lib.so", second), "second");
}

TEST_F(Targets, HoldAMemfdThatWasClosed) {
    require_root();
    int fd = memfd_create("lib", MFD_CLOEXEC);
    ASSERT_EQ(write(fd, "code", 4), 4);
    struct stat status {};
    fstat(fd, &status);
    void *mapped = mmap(nullptr, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    close(fd);
    note_mapping(getpid(), "/memfd:lib (deleted)", status.st_ino);
    munmap(mapped, 4);
    EXPECT_EQ(open_mapped("/memfd:lib (deleted)", status.st_ino), "code");
}

TEST_F(Targets, LetGoOfBinariesThatAreNoLongerMapped) {
    auto before = descriptors();
    for (int i = 0; i < 500; i++) {
        load(std::to_string(i), "code");
        pm_targets_poll(targets);
    }
    EXPECT_LT(descriptors(), before + 150);
}

} // namespace
