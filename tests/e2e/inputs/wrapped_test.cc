// Inputs that were compressed, saved as UTF-16 or joined give what their plain form gives.
#include "support/support.h"

namespace {

const std::string STACKS = "java;a.B.caf\u00e9_[j] 3\njava;\U0001F600 2\n";
const std::string SCRIPT = "java 10 5.1: 1 cycles:\n\ta30 work (/bin/a)\n\tb30 main (/bin/a)\n\n";
const std::string MARK = "\xef\xbb\xbf";

Result resolve(const std::string &content) {
    TempDir dir;
    Result from_file = run({perfmap(), "resolve", "-i", dir.write("input", content)});
    Result from_pipe = run({perfmap(), "resolve", "-i", "-"}, {.input = content});
    EXPECT_EQ(from_pipe.status, from_file.status) << from_pipe;
    EXPECT_EQ(from_pipe.out, from_file.out);
    return from_file;
}

std::string gzipped(const std::string &content) {
    return run_ok({"gzip"}, {.input = content}).out;
}

std::string utf16(const std::string &text, const char *encoding) {
    return run_ok({"iconv", "-f", "UTF-8", "-t", encoding}, {.input = MARK + text}).out;
}

// Longer than the decoder's chunks, with surrogate pairs at every alignment.
std::string long_stacks() {
    std::string text;
    for (int i = 0; i < 30000; i++) {
        text += "java;\U0001F600\U0001F600\U0001F600" + std::to_string(i) + " 1\n";
    }
    return text;
}

TEST(WrappedText, GivesThePlainResult) {
    for (const std::string &text : {STACKS, SCRIPT, long_stacks()}) {
        std::string plain = resolve(text).out;
        ASSERT_NE(plain, "");
        for (const std::string &form :
             {gzipped(text), utf16(text, "UTF-16LE"), utf16(text, "UTF-16BE"),
              gzipped(utf16(text, "UTF-16LE"))}) {
            EXPECT_TRUE(resolve(form).out == plain) << resolve(form).err;
        }
    }
}

TEST(WrappedText, JoinedFilesAreAddedUp) {
    for (const std::string &text : {STACKS, SCRIPT}) {
        std::string twice = resolve(text + text).out;
        EXPECT_EQ(resolve(MARK + text + MARK + text).out, twice);
        EXPECT_EQ(resolve(gzipped(text) + gzipped(text)).out, twice);
        EXPECT_EQ(resolve(utf16(text, "UTF-16LE") + utf16(text, "UTF-16LE")).out, twice);
    }
    EXPECT_EQ(resolve(MARK + "a;b 1" + MARK + "a;b 2").out, "a;b 3\n");
}

TEST(WrappedText, DamageIsNamed) {
    std::string packed = gzipped(long_stacks());
    Result cut = resolve(packed.substr(0, packed.size() / 2));
    EXPECT_EQ(cut.status, 0);
    EXPECT_THAT(cut.err, HasSubstr("is cut short"));

    packed[packed.size() - 6] ^= 1;
    Result damaged = resolve(packed);
    EXPECT_EQ(damaged.status, 1);
    EXPECT_THAT(damaged.err, HasSubstr("gzip data is damaged"));
    EXPECT_THAT(resolve(std::string("\xff\xfe"
                                    "a\0\0\xdc"
                                    "b\0",
                                    8))
                    .err,
                HasSubstr("UTF-16"));
    EXPECT_THAT(resolve(gzipped(gzipped(gzipped(gzipped(gzipped(STACKS)))))).err,
                HasSubstr("compressed more than"));
}

TEST(WrappedRecording, GivesThePlainResult) {
    require_perf();
    TempDir dir;
    Args work{"--", "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"};
    run_ok(perf_record(dir / "file", {"-g"}) + work);
    std::string piped = run_ok(perf_record("-", {"-g"}) + work).out;
    for (const std::string &recording : {read_file(dir / "file"), piped}) {
        std::string plain = resolve(recording).out;
        ASSERT_NE(plain, "");
        EXPECT_EQ(resolve(gzipped(recording)).out, plain);
    }
}

} // namespace
