#include "output/sink.h"
#include "support/support.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/stat.h>

namespace fs = std::filesystem;

// Returns the error's message, or "".
static std::string save(const std::string &path, const std::string &text) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(pm_sink) sink = pm_sink_open(path.c_str(), &error);
    if (sink != nullptr) {
        pm_sink_write(sink, text.data(), text.size());
        pm_sink_commit(sink, &error);
    }
    return error != nullptr ? error->message : "";
}

static std::string check(const std::string &path) {
    g_autoptr(GError) error = nullptr;
    return pm_sink_check(path.c_str(), &error) ? "" : error->message;
}

class Sink : public testing::Test {
  protected:
    long entries() const {
        return std::distance(fs::directory_iterator(dir.path()), {});
    }

    TempDir dir;
    std::string old = dir.write("old", "old");
};

TEST_F(Sink, ReplacesAFileOnlyWhenCommittedAndKeepsItsMode) {
    chmod(old.c_str(), 0640);
    pm_sink *abandoned = pm_sink_open(old.c_str(), nullptr);
    pm_sink_write(abandoned, "half", 4);
    pm_sink_free(abandoned);
    EXPECT_EQ(read_file(old), "old");
    EXPECT_EQ(save(old, "new"), "");
    EXPECT_EQ(read_file(old), "new");
    EXPECT_EQ(static_cast<int>(fs::status(old).permissions()), 0640);
    EXPECT_EQ(entries(), 1);
}

TEST_F(Sink, AWriteErrorIsAnErrorAndKeepsTheOldFile) {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    rlimit small{10, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    std::string message = save(old, std::string(100, 'x'));
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_THAT(message, HasSubstr(old + ": File too large"));
    EXPECT_EQ(read_file(old), "old");
    EXPECT_EQ(entries(), 1);
    EXPECT_THAT(save("/dev/full", "x"), HasSubstr("No space left"));
}

TEST_F(Sink, AClosedPipeIsQuiet) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    close(ends[0]);
    EXPECT_EQ(save("/dev/fd/" + std::to_string(ends[1]), "x"), "");
    close(ends[1]);
}

TEST_F(Sink, WritesDevicesAndFifosInPlace) {
    EXPECT_EQ(save("/dev/null", "x"), "");
    EXPECT_TRUE(fs::is_character_file("/dev/null"));
    std::string fifo = dir / "fifo";
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    EXPECT_EQ(check(fifo), ""); // Without a reader, opening it would block.
    Process reader({"cat", fifo});
    EXPECT_EQ(save(fifo, "through"), "");
    EXPECT_EQ(reader.wait().out, "through");
}

TEST_F(Sink, ADescriptorIsAppendedToAsItsOwnerOpenedIt) {
    int fd = open(old.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    fs::create_symlink("/proc/self/fd/" + std::to_string(fd), dir / "stdout");
    EXPECT_EQ(save(dir / "stdout", "+new"), "");
    close(fd);
    EXPECT_EQ(read_file(old), "old+new");
}

TEST_F(Sink, ASymlinkStaysAndItsTargetIsWritten) {
    fs::create_symlink("missing", dir / "link");
    EXPECT_EQ(save(dir / "link", "new"), "");
    EXPECT_TRUE(fs::is_symlink(dir / "link"));
    EXPECT_EQ(read_file(dir / "missing"), "new");
}

TEST_F(Sink, AnotherUsersSymlinkInASharedFolderIsRefused) {
    require_root();
    chmod(dir.path().c_str(), 01777);
    fs::create_symlink(old, dir / "link");
    ASSERT_EQ(lchown((dir / "link").c_str(), 12345, 12345), 0);
    EXPECT_THAT(save(dir / "link", "new"), HasSubstr("another user"));
    EXPECT_EQ(read_file(old), "old");
}

TEST_F(Sink, TheCheckNamesTheCauseAndLeavesNothing) {
    fs::create_symlink("loop", dir / "loop");
    EXPECT_THAT(check(dir / "no/file"), HasSubstr("No such file or directory"));
    EXPECT_THAT(check(dir / "none/"), HasSubstr("No such file or directory"));
    EXPECT_THAT(check(dir.path()), HasSubstr("is a directory"));
    EXPECT_THAT(check(old + "/file"), HasSubstr("Not a directory"));
    EXPECT_THAT(check(dir / "loop"), HasSubstr("symbolic links"));
    EXPECT_THAT(check(dir / std::string(300, 'x')), HasSubstr("too long"));
    EXPECT_NE(check(""), "");
    EXPECT_EQ(check(dir / "fine"), "");
    EXPECT_EQ(entries(), 2);
}
