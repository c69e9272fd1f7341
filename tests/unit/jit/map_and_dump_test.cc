#include "support/support.h"

#include "jit/jit.h"
#include "perfmap/jitdump.h"

#include <fcntl.h>
#include <fstream>

namespace {

class ForeignFile : public testing::Test {
  protected:
    ~ForeignFile() override {
        pm_jit_free(jit);
    }

    // The error, or "".
    std::string load(const std::string &content) {
        g_autoptr(GError) error = nullptr;
        pm_jit_free(jit);
        jit = pm_jit_open(open(dir.write("file", content).c_str(), O_RDONLY), "file", &error);
        return error != nullptr ? error->message : "";
    }

    void append(const std::string &more) const {
        std::ofstream(dir / "file", std::ios::app) << more;
    }

    std::string at(uint64_t address, uint64_t time = PM_TIME_UNKNOWN) const {
        pm_code_match match = pm_jit_find(jit, address, time);
        if (match.code == nullptr || match.code->kind != PM_CODE_METHOD) {
            return match.code != nullptr ? match.code->name : match.ambiguous ? "ambiguous" : "";
        }
        size_t count = 0;
        const pm_java_frame *frames =
            pm_jit_frames(jit, match.code, address - match.code->start, &count);
        std::vector<std::string> names;
        for (const pm_java_frame *frame = frames; frame < frames + count; frame++) {
            names.push_back(pm_method_name(jit, frame->method, false) +
                            (frame->line != 0 ? ":" + std::to_string(frame->line) : ""));
        }
        return join(names, ";");
    }

    std::string warnings() const {
        const GPtrArray *all = pm_jit_get_warnings(jit);
        std::string text;
        for (guint i = 0; i < all->len; i++) {
            text += static_cast<const char *>(all->pdata[i]);
        }
        return text;
    }

    TempDir dir;
    pm_jit *jit = nullptr;
};

using MapFile = ForeignFile;

TEST_F(MapFile, NamesExactlyTheListedBytes) {
    ASSERT_EQ(load("0x0000000000001000 0x0000000000000010 void a.B.run(int)\n"
                   "2000 8 La/B;::run->La/C;::get->La/C;::get\n"
                   "3000 A0 JS:*total /my app/cart.js:1:2\n"
                   "4000 0 empty\n"),
              "");
    EXPECT_EQ(at(0xfff), "");
    EXPECT_EQ(at(0x100f), "a.B.run");
    EXPECT_EQ(at(0x1010), "");
    EXPECT_EQ(at(0x2007), "a.B.run;a.C.get;a.C.get");
    EXPECT_EQ(at(0x309f), "JS:*total /my app/cart.js:1:2");
    EXPECT_EQ(at(0x4000), "");
    EXPECT_EQ(warnings(), "");
}

TEST_F(MapFile, OverlapIsAmbiguousOnlyWhereOwnersDiffer) {
    ASSERT_EQ(load("1000 20 LA;::old\n1010 20 LB;::young\n"
                   "2000 10 LA;::twice\n2000 10 LA;::twice\n"
                   "3000 100 StubRoutines (1)\n3010 10 call_stub\n"
                   "4000 10 LA;::f->LB;::g\n4000 10 LA;::f->LC;::h\n"
                   "5000 10 LA;::f->LB;::g\n5000 10 LA;::f->LB;::g\n"),
              "");
    EXPECT_EQ(at(0x100f), "A.old");
    EXPECT_EQ(at(0x1010, 5), "ambiguous");
    EXPECT_EQ(at(0x1020), "B.young");
    EXPECT_EQ(at(0x2000), "A.twice");
    EXPECT_EQ(at(0x3000), "StubRoutines (1)");
    EXPECT_EQ(at(0x3010), "call_stub");
    EXPECT_EQ(at(0x4000), "ambiguous");
    EXPECT_EQ(at(0x5000), "A.f;B.g");
}

TEST_F(MapFile, BareNamesAreStubsOnlyInAJvm) {
    ASSERT_EQ(load("1000 10 trace_17\n"), "");
    EXPECT_EQ(pm_jit_find(jit, 0x1000, 0).code->kind, PM_CODE_OTHER);
    ASSERT_EQ(load("1000 10 vtable stub\n2000 10 Interpreter\n"), "");
    EXPECT_EQ(pm_jit_find(jit, 0x1000, 0).code->kind, PM_CODE_STUB);
    EXPECT_EQ(pm_jit_find(jit, 0x2000, 0).code->kind, PM_CODE_INTERPRETER);
}

TEST_F(MapFile, ReadsTheSameAfterAnEditor) {
    ASSERT_EQ(load("\xef\xbb\xbf 1000\t10  LA;::f \r\n\r\n# note\r2000 10 LA;::g"), "");
    EXPECT_EQ(at(0x1000), "A.f");
    EXPECT_EQ(at(0x2000), "A.g");
    EXPECT_EQ(warnings(), "");
}

TEST_F(MapFile, BadLinesAreReportedAndCostOnlyThemselves) {
    ASSERT_EQ(load("1000 10 first\nrest of a name\n2000 10\nffffffffffffffff 2 wraps\n"
                   "3000 100000000 huge\n4000 10 last\n"),
              "");
    EXPECT_EQ(at(0x3000), "");
    EXPECT_EQ(at(0x4000), "last");
    EXPECT_THAT(warnings(), HasSubstr("file:2:"));
    EXPECT_THAT(load("just prose\n"), HasSubstr("is not a"));
}

TEST_F(MapFile, LineThatABufferToreWaitsForItsRest) {
    std::string torn = "\n2000 10 LA;::get";
    torn = "1000 10 " + std::string(4096 - 8 - torn.size(), 'x') + torn;
    ASSERT_EQ(load(torn), "");
    EXPECT_EQ(at(0x2000), "");
    append("All\n");
    EXPECT_TRUE(pm_jit_refresh(jit));
    EXPECT_EQ(at(0x2000), "A.getAll");
}

using DumpFile = ForeignFile;

template <typename T> std::string bytes(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string header(uint64_t flags = 0, uint32_t version = 1) {
    return bytes(
        pm_jitdump_header{PM_JITDUMP_MAGIC, version, sizeof(pm_jitdump_header), 0, 0, 7, 0, flags});
}

std::string record(uint32_t kind, uint64_t time, const std::string &body) {
    return bytes(pm_jitdump_prefix{kind, uint32_t(sizeof(pm_jitdump_prefix) + body.size()), time}) +
           body;
}

const uint64_t code_size = 0x40;
const uint64_t second = 1000000000;

std::string code(uint64_t time, uint64_t address, uint64_t index, const std::string &name) {
    const uint64_t fields[] = {7, address, address, code_size, index};
    return record(PM_JITDUMP_LOAD, time, bytes(fields) + name + std::string(1 + code_size, '\0'));
}

std::string lines(uint64_t address,
                  const std::vector<std::pair<pm_jitdump_line, std::string>> &entries) {
    std::string body = bytes(address) + bytes(uint64_t(entries.size()));
    for (const auto &[entry, file] : entries) {
        body += bytes(entry) + file + '\0';
    }
    return record(PM_JITDUMP_LINES, 0, body);
}

TEST_F(DumpFile, NamesAnAddressByTime) {
    std::string records = code(10 * second, 0x1000, 0, "LA;first()V") +
                          record(99, 0, "unknown kind") + code(20 * second, 0x1000, 1, "JS:*next");
    ASSERT_EQ(load(header() + records), "");
    EXPECT_EQ(pm_jit_get_identity(jit)->pid, 7U);
    EXPECT_EQ(at(0x1000, 15 * second), "A.first");
    EXPECT_EQ(at(0x1000, 25 * second), "JS:*next");
    EXPECT_EQ(at(0x1000), "ambiguous");
    EXPECT_EQ(warnings(), "");

    ASSERT_EQ(load(header(PM_JITDUMP_CPU_TIMESTAMPS) + records), "");
    EXPECT_EQ(at(0x1000, 25 * second), "ambiguous");
}

TEST_F(DumpFile, LinesAreTheMethodsOwnAndMoveWithIt) {
    const uint64_t move[] = {7, 0x5000, 0x1000, 0x5000, code_size, 3};
    ASSERT_EQ(load(header() +
                   lines(0x1000, {{{0x1004, 900, 0}, "java/util/List.java"},
                                  {{0x1008, 11, 0}, "a/B.java"},
                                  {{0x1010, 12, 0}, "\xff"},
                                  {{0x1010, 77, 1}, "a/B.java"},
                                  {{0x1020, 901, 0}, "java/util/List.java"},
                                  {{0x1030, 13, 0}, "a/B.java"}}) +
                   code(1, 0x1000, 3, "La/B$C;f()V") + code(1, 0x2000, 4, "La/B;g()V") +
                   record(PM_JITDUMP_MOVE, 2, bytes(move))),
              "");
    for (uint64_t start : {0x1000, 0x5000}) {
        EXPECT_EQ(at(start + 0x07), "a.B$C.f");
        EXPECT_EQ(at(start + 0x0f), "a.B$C.f:11");
        EXPECT_EQ(at(start + 0x10), "a.B$C.f:12");
        EXPECT_EQ(at(start + 0x20), "a.B$C.f");
        EXPECT_EQ(at(start + 0x3f), "a.B$C.f:13");
    }
    EXPECT_EQ(at(0x2010), "a.B.g");
}

TEST_F(DumpFile, CutAtAnyByteKeepsTheWholeRecords) {
    std::string first = header() + code(1, 0x1000, 0, "LA;f()V");
    std::string table = lines(0x2000, {{{0x2000, 5, 0}, "A.java"}});
    std::string whole = first + table + code(2, 0x2000, 1, "LA;g()V");
    for (size_t size = 0; size < whole.size(); size++) {
        ASSERT_EQ(load(whole.substr(0, size)).empty(), size >= header().size()) << size;
        if (jit != nullptr) {
            bool between_records = size == header().size() || size == first.size() ||
                                   size == first.size() + table.size();
            EXPECT_EQ(at(0x1000), size >= first.size() ? "A.f" : "");
            EXPECT_EQ(at(0x2000), "");
            EXPECT_EQ(warnings().empty(), between_records) << size;
            append(whole.substr(size));
            pm_jit_refresh(jit);
            EXPECT_EQ(at(0x2000), "A.g:5");
        }
    }
}

TEST_F(DumpFile, UnreadableKindsSayWhy) {
    EXPECT_THAT(load(header(0, 3)), HasSubstr("version 3"));
    EXPECT_THAT(load("JiTD" + header()), HasSubstr("big-endian"));
    ASSERT_EQ(load(header() + std::string(64, '\0')), "");
    EXPECT_THAT(warnings(), HasSubstr("damaged at offset 40"));
}

} // namespace
