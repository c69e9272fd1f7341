#include "support/support.h"

extern "C" {
#include "jvm/counters.h"
#include "live/relay.h"
#include "live/targets.h"
}

#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace {

std::string word(uint32_t value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string counter(const std::string &name, char type, const std::string &value) {
    const uint32_t header = 20;
    auto value_at = static_cast<uint32_t>(header + name.size() + 1);
    return word(value_at + value.size()) + word(header) + word(0) + word(type) + word(value_at) +
           name + '\0' + value;
}

std::string counters_file() {
    return std::string("\xca\xfe\xc0\xc0\x01\x02") + std::string(18, '\0') + word(32) + word(2) +
           counter("text", 'B', std::string("17.0") + '\0') +
           counter("number", 'J', word(42) + word(0));
}

GHashTable *parse(const std::string &bytes) {
    std::vector<uint8_t> exact(bytes.begin(), bytes.end());
    return pm_counters_parse(exact.data(), exact.size());
}

TEST(Counters, ReadsTextAndNumbers) {
    g_autoptr(GHashTable) counters = parse(counters_file());
    EXPECT_STREQ(static_cast<char *>(g_hash_table_lookup(counters, "text")), "17.0");
    EXPECT_STREQ(static_cast<char *>(g_hash_table_lookup(counters, "number")), "42");
}

TEST(Counters, KeepsOnlyWholeCountersOfAFileCutAnywhere) {
    std::string file = counters_file();
    for (size_t size = 0; size < file.size(); size++) {
        g_autoptr(GHashTable) counters = parse(file.substr(0, size));
        EXPECT_EQ(g_hash_table_size(counters), size >= 62 ? 1U : 0U) << size;
    }
}

std::string read_all(int fd) {
    std::string text;
    std::vector<char> block(1 << 16);
    for (ssize_t count = 0; (count = read(fd, block.data(), block.size())) > 0;) {
        text.append(block.data(), count);
    }
    return text;
}

GByteArray *bytes_of(const std::string &text) {
    return g_byte_array_append(g_byte_array_new(), reinterpret_cast<const uint8_t *>(text.data()),
                               text.size());
}

// The writer would block for ever if the relay waited for its own reader.
TEST(Relay, TakesMoreThanAPipeHoldsWhileNobodyReads) {
    std::string body;
    for (uint32_t i = 0; i < 2000000; i++) {
        body += word(i);
    }
    TempDir dir;
    for (int copy : {-1, creat((dir / "copy").c_str(), 0600)}) {
        int ends[2];
        ASSERT_EQ(pipe(ends), 0);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        g_autoptr(pm_relay) relay = pm_relay_new(bytes_of("head"), ends[0], copy, nullptr);
        ASSERT_EQ(write(ends[1], body.data(), body.size()), static_cast<ssize_t>(body.size()));
        uint64_t mark = pm_relay_mark(relay);
        EXPECT_FALSE(pm_relay_has_passed(relay, mark));
        pm_relay_set_tail(relay, bytes_of("tail"));
        close(ends[1]);
        EXPECT_TRUE(read_all(pm_relay_output(relay)) == "head" + body + "tail");
        EXPECT_TRUE(pm_relay_has_passed(relay, mark));
        close(ends[0]);
    }
    EXPECT_TRUE(read_file(dir / "copy") == "head" + body + "tail");
}

// The test's own process stands for a JVM.
class Targets : public testing::Test {
  protected:
    void SetUp() override {
        remove_files_at_exit(getpid());
        fs::remove(journal);
        g_autoptr(pm_process) self = pm_process_open(getpid(), nullptr);
        pm_targets_add(targets, self, -1);
    }
    void TearDown() override {
        pm_targets_free(targets);
    }

    // The journal's content, or the error.
    std::string open_journal() const {
        g_autoptr(GError) error = nullptr;
        pm_files *files = pm_targets_files(targets);
        int fd = files->open(files, getpid(), journal.c_str(), PM_OPEN_NOFOLLOW, &error);
        if (fd < 0) {
            return error->message;
        }
        std::string content = read_file("/proc/self/fd/" + std::to_string(fd));
        close(fd);
        return content;
    }

    std::string journal = journal_path(getpid());
    pm_targets *targets = pm_targets_new(true, false);
    TempDir dir;
};

TEST_F(Targets, RefuseALinkAFifoAndAnotherUsersFile) {
    fs::create_symlink(dir.write("secret", "secret"), journal);
    EXPECT_THAT(open_journal(), HasSubstr("is a symbolic link"));
    ASSERT_TRUE(pm_targets_save(targets, dir.path().c_str(), nullptr));
    EXPECT_FALSE(exists(dir / fs::path(journal).filename()));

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
    EXPECT_EQ(open_journal(), "three");
    ASSERT_TRUE(pm_targets_save(targets, dir.path().c_str(), nullptr));
    EXPECT_EQ(read_file(dir / fs::path(journal).filename()), "one two three");
}

} // namespace
