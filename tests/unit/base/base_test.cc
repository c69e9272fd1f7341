#include <fcntl.h>
#include <filesystem>
#include <map>
#include <random>
#include <sys/stat.h>

#include "support/support.h"

#include "base/cursor.h"
#include "base/duration.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/table.h"
#include "base/text.h"

namespace {

TEST(Cursor, ReadingPastTheEndFailsForGood) {
    pm_cursor cursor = pm_cursor_of("\x01\x02\x03", 3);
    EXPECT_EQ(pm_cursor_u16(&cursor), 0x0201);
    EXPECT_FALSE(cursor.failed);
    EXPECT_EQ(pm_cursor_u16(&cursor), 0);
    EXPECT_EQ(pm_cursor_u8(&cursor), 0);
    EXPECT_TRUE(cursor.failed);
}

TEST(Cursor, RefusesOverflowsAndUnendedValues) {
    pm_cursor cursor = pm_cursor_of("abc", 3);
    EXPECT_EQ(pm_cursor_array(&cursor, UINT64_C(1) << 61, 8), nullptr);
    cursor = pm_cursor_of("abc", 3);
    EXPECT_STREQ(pm_cursor_string(&cursor), "");
    EXPECT_TRUE(cursor.failed);
    std::string endless(11, '\x80');
    cursor = pm_cursor_of(endless.data(), endless.size());
    pm_cursor_varint(&cursor);
    EXPECT_TRUE(cursor.failed);
}

TEST(Table, AgreesWithAMap) {
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
    pm_table table = {};
    std::map<uint64_t, uint32_t> expected;
    for (uint32_t i = 1; i < 50000; i++) {
        uint64_t key = random() % 1000 << random() % 64;
        ASSERT_EQ(pm_table_get(&table, key), expected[key]);
        *pm_table_at(&table, key) = expected[key] = i;
    }
    pm_table_clear(&table);
}

TEST(Text, ControlCharactersAndBadBytesDoNotSurvive) {
    g_autofree char *text = pm_text_printable("a\033[1m\n\xc2\x9b\xff é😀");
    EXPECT_STREQ(text, "a?[1m??\uFFFD é😀");
}

int64_t duration(const char *text, pm_duration_kind kind) {
    uint64_t nanoseconds = 0;
    return pm_duration_parse("-x", text, kind, &nanoseconds, nullptr) ? int64_t(nanoseconds) : -1;
}

TEST(Duration, EveryOptionTakesTheSameUnits) {
    for (auto kind : {PM_DURATION_LENGTH, PM_DURATION_OFFSET, PM_DURATION_CALL}) {
        EXPECT_EQ(duration("5m", kind), 300000000000);
        EXPECT_EQ(duration("1.5 s", kind), 1500000000);
        EXPECT_EQ(duration("2500\u00b5s", kind), 2500000);
        for (const char *bad : {"", "s", "-1s", "5x", "nans", "1e30h", "1,5s"}) {
            EXPECT_EQ(duration(bad, kind), -1) << bad;
        }
    }
    EXPECT_EQ(duration("2.5", PM_DURATION_LENGTH), 2500000000);
    EXPECT_EQ(duration("0", PM_DURATION_LENGTH), -1);
    EXPECT_EQ(duration("0", PM_DURATION_OFFSET), 0);
    EXPECT_EQ(duration("5", PM_DURATION_CALL), -1);
}

std::string open_error(int root, const std::string &path, pm_open_mode mode) {
    g_autoptr(GError) error = nullptr;
    int fd = pm_file_open(root, path.c_str(), mode, &error);
    if (fd >= 0) {
        close(fd);
    }
    return fd >= 0 ? "" : error->message;
}

TEST(File, OnlyRegularFilesAreOpenedAndLinksStayInTheirRoot) {
    TempDir dir;
    std::string outside = dir.write("outside", "secret");
    dir.write("root/inside", "public");
    std::filesystem::create_symlink(outside, dir / "root/escape");
    std::filesystem::create_symlink("/inside", dir / "root/link");
    ASSERT_EQ(mkfifo((dir / "root/fifo").c_str(), 0600), 0);
    int root = open((dir / "root").c_str(), O_PATH | O_CLOEXEC);

    EXPECT_EQ(open_error(root, "/link", PM_OPEN_FOLLOW), "");
    EXPECT_THAT(open_error(root, "/link", PM_OPEN_NOFOLLOW), HasSubstr("symbolic link"));
    EXPECT_THAT(open_error(root, "/escape", PM_OPEN_FOLLOW), HasSubstr("No such file"));
    EXPECT_THAT(open_error(root, "../outside", PM_OPEN_FOLLOW), HasSubstr("No such file"));
    EXPECT_THAT(open_error(root, "/fifo", PM_OPEN_FOLLOW), HasSubstr("not a regular file"));
    close(root);
}

TEST(Proc, FieldsAreFoundWhateverTheProcessIsCalled) {
    uint64_t value = 0;
    EXPECT_TRUE(pm_proc_stat_field("7 (a) 1 (b) S 44 55", 4, &value));
    EXPECT_EQ(value, 44U);
    EXPECT_TRUE(pm_proc_status_field("Name:\tNSpid:\t9\nNSpid:\t70\t3\n", "NSpid", -1, 10, &value));
    EXPECT_EQ(value, 3U);
    EXPECT_FALSE(pm_proc_status_field("Uid:\t0\n", "Uid", 1, 10, &value));
}

} // namespace
