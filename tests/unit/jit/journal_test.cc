// The journal's reader and the timeline, on journals that are written here from the format's
// manual.
#include "unit/jit/journals.h"

#include <random>

#include "jit/jit.h"
#include "perfmap/clock.h"
#include "perfmap/journal.h"

extern "C" {
#include "compiled.h"

// Stands in for the agent's table of methods.
const pm_method_info *pm_methods_get(pm_methods *, jmethodID method) {
    return reinterpret_cast<const pm_method_info *>(method);
}

void pm_methods_add_outline(pm_methods *, jmethodID, const pm_method_info *) {
}
}

using namespace journals;
using testing::ElementsAre;

namespace {

// Journals outlive the release that wrote them, so this file must never be changed.
std::string version1() {
    return read_file(source_path("tests/fuzz/seeds/journal/version1"));
}

} // namespace

TEST(Journal, Version1IsStillRead) {
    Reader reader(version1());
    pm_jit *jit = reader.jit.get();
    ASSERT_EQ(reader.error, "");
    const pm_jit_identity *identity = pm_jit_get_identity(jit);
    EXPECT_EQ(identity->pid, 4242);
    EXPECT_EQ(identity->tag, 0xabcdef12);
    EXPECT_EQ(identity->start_ticks, 777);
    EXPECT_STREQ(identity->boot_id, "00000000-1111-2222-3333-444444444444");
    EXPECT_EQ(identity->jvm_offset, 0x100000);
    EXPECT_EQ(identity->clock_shift, -5000000000);
    EXPECT_TRUE(identity->frame_pointers);

    EXPECT_EQ(reader.at(4 * second, place + 0x1f), "com.shop.Cart.total:41");
    EXPECT_EQ(reader.at(4 * second, place + 0x20), "com.shop.Cart.total:42;com.shop.Cart.price:50");
    EXPECT_EQ(reader.at(4 * second, place + 0x40), "com.shop.Cart.total");
    EXPECT_EQ(reader.at(10 * second), "com.shop.Cart.price");
    EXPECT_EQ(reader.at(second, 0x11040), "call_stub");
    const pm_code *interpreter = pm_jit_find(jit, 0x10000, second).code;
    EXPECT_EQ(interpreter->kind, PM_CODE_INTERPRETER);
    EXPECT_THAT(std::vector(interpreter->facts, interpreter->facts + interpreter->facts_size),
                ElementsAre(1, 2, 3));
    EXPECT_EQ(pm_jit_find(jit, place, 4 * second).code->tier, 4);
    EXPECT_TRUE(pm_jit_has_inlined(jit, pm_jit_find(jit, place, 4 * second).code));
    EXPECT_FALSE(pm_jit_has_inlined(jit, pm_jit_find(jit, place, 7 * second).code));

    pm_method_match total = pm_jit_find_method(jit, 0x5000, 3 * second);
    EXPECT_STREQ(pm_method_name(jit, total.method, true),
                 "com.shop.Cart.total(int, java.lang.String[])");
    EXPECT_STREQ(pm_method_file(jit, total.method), "com/shop/Cart.java");
    EXPECT_EQ(total.bytecodes, 0x5000 - 0x40);
    EXPECT_EQ(total.bytecodes_size, 20);
    EXPECT_EQ(pm_method_line(total.method, 7), 41);
    EXPECT_EQ(pm_method_line(total.method, 8), 42);
    EXPECT_EQ(reader.thread_at(2 * second, 4243), "http-nio-8080-exec-12");
    const auto *pause = reinterpret_cast<const uint64_t *>(pm_jit_get_collections(jit)->data);
    EXPECT_THAT(std::vector(pause, pause + 2), ElementsAre(4 * second, 4010 * ms));
    EXPECT_EQ(reader.warnings(), "");
}

TEST(Journal, TheLayoutIsFoundWithoutReadingTheRest) {
    Writer writer;
    writer.add(99, std::string(200000, 'x'));
    Reader reader(writer.bytes);
    uint64_t offset = 0;
    auto find = [&] {
        int fd = reader.file("copy", writer.bytes);
        g_autoptr(GBytes) found = pm_journal_find_layout(fd, &offset);
        close(fd);
        return found != nullptr ? static_cast<const char *>(g_bytes_get_data(found, nullptr))
                                : std::string("-");
    };
    EXPECT_EQ(find(), "-");
    EXPECT_EQ(offset, writer.bytes.size());
    writer.add(PM_JOURNAL_LAYOUT, std::string("facts\0", 6));
    EXPECT_EQ(find(), "facts");
}

TEST(Journal, CutAtAnyByteGivesAnErrorOrAWarningAndNoWrongName) {
    std::string bytes = version1();
    Reader whole(bytes);
    for (size_t size = 0; size < bytes.size(); size++) {
        SCOPED_TRACE(size);
        Reader cut(bytes.substr(0, size));
        if (cut.jit == nullptr) {
            EXPECT_THAT(cut.error, HasSubstr("the.journal"));
            continue;
        }
        EXPECT_THAT(cut.warnings(), HasSubstr("the.journal is cut short"));
        for (uint64_t time = 0; time < 16 * second; time += 500 * ms) {
            EXPECT_THAT(cut.at(time), testing::AnyOf(whole.at(time), "-", "?")) << time;
        }
        EXPECT_NE(cut.at(PM_TIME_UNKNOWN), "com.shop.Cart.total:41");
    }
}

TEST(Journal, GrowsByteByByteUnderALiveReader) {
    Writer writer;
    size_t header = writer.bytes.size();
    writer.unload(writer.load('A', 2 * second), 3 * second);
    writer.load('B', 4 * second);
    Reader reader(writer.bytes.substr(0, header));
    for (size_t size = header; size <= writer.bytes.size(); size++) {
        reader.refresh(writer.bytes.substr(0, size));
    }
    EXPECT_FALSE(reader.refresh(writer.bytes));
    EXPECT_EQ(reader.at(2 * second), "A.run");
    EXPECT_EQ(reader.at(5 * second), "B.run");
    EXPECT_EQ(reader.warnings(), "");
}

TEST(Journal, SkipsWhatALaterReleaseAddsButRefusesItsVersion) {
    Writer writer;
    writer.add(99, "anything");
    writer.add(PM_JOURNAL_UNLOAD, varint(3 * second) + varint(writer.load('A', second)) + "more");
    writer.load('B', 4 * second);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(3500 * ms), "B.run");
    EXPECT_EQ(reader.warnings(), "");

    writer.bytes[PM_JOURNAL_MAGIC_SIZE] = 3;
    EXPECT_THAT(Reader(writer.bytes).error, HasSubstr("has version 3"));
}

TEST(Journal, NamesEndWhereItIsDamagedOrCouldNotBeWritten) {
    Writer writer;
    writer.load('A', 2 * second);
    writer.load('B', 3 * second, PM_SEEN_EVENT, 2 * place);
    std::string broken = writer.bytes;
    broken.replace(PM_JOURNAL_PROMISE_AT, 8, word(PM_JOURNAL_BROKEN));
    for (const auto &[bytes, cause] :
         {std::pair{broken, "was the disk full?"},
          {writer.bytes + std::string(99, '\0'), "is damaged at byte"}}) {
        Reader reader(bytes);
        EXPECT_EQ(reader.at(2500 * ms), "A.run");
        EXPECT_EQ(reader.at(4 * second), "?");
        EXPECT_THAT(reader.warnings(), HasSubstr(cause));
    }
}

TEST(Journal, AFileThatIsEmptiedUnderItsReaderEndsTheNames) {
    Writer writer;
    writer.load('A', 2 * second);
    Reader reader(writer.bytes);
    EXPECT_TRUE(reader.refresh(""));
    EXPECT_TRUE(pm_jit_is_superseded(reader.jit.get()));
    EXPECT_EQ(reader.at(4 * second), "?");
    EXPECT_THAT(reader.warnings(), HasSubstr("overwritten"));
}

TEST(Journal, InlineTablesComeBackAsTheAgentPackedThem) {
    const pm_line_entry lines[] = {{0, 10}, {3, 500}, {4, 9}, {9, 65535}};
    const std::string line_of_bci[] = {"10", "10", "10", "10", "500",  "9",
                                       "9",  "9",  "9",  "9",  "65535"};
    Writer writer;
    std::vector<pm_method_info> methods(3, {.lines = lines, .line_count = std::size(lines)});
    for (size_t i = 0; i < methods.size(); i++) {
        methods[i].id = writer.type(static_cast<char>('A' + i), second, 0);
    }

    // Each stack keeps a part of the one before. HotSpot lists the innermost frame first.
    std::mt19937 random(1);
    std::vector<uint8_t> code(3000);
    std::vector<std::vector<jmethodID>> ids(code.size() / 3);
    std::vector<std::vector<jint>> bcis(ids.size());
    std::vector<PCStackInfo> stacks;
    std::vector<std::string> expected;
    std::vector<std::pair<size_t, jint>> frames;
    for (size_t i = 0; i < ids.size(); i++) {
        frames.resize(random() % (frames.size() + 1));
        for (size_t more = 1 + random() % (i % 5 == 0 ? 30 : 2); more > 0; more--) {
            frames.emplace_back(frames.empty() ? 0 : random() % 3, random() % 11 - 1);
        }
        std::vector<std::string> names;
        for (auto [method, bci] : frames) {
            ids[i].insert(ids[i].begin(), reinterpret_cast<jmethodID>(&methods[method]));
            bcis[i].insert(bcis[i].begin(), bci);
            names.push_back(static_cast<char>('A' + method) + (".run:" + line_of_bci[bci + 1]));
        }
        stacks.push_back(
            {&code[2 * i + 2], static_cast<jint>(frames.size()), ids[i].data(), bcis[i].data()});
        expected.insert(expected.end(), 2, join(names, ";"));
    }
    expected.resize(code.size(), "A.run");

    jvmtiCompiledMethodLoadInlineRecord record{
        {JVMTI_CMLR_INLINE_INFO}, static_cast<jint>(stacks.size()), stacks.data()};
    pm_compiled compiled =
        pm_compiled_of(nullptr, methods.data(), code.data(), code.size(), &record);
    pm_buffer steps{};
    pm_compiled_encode(&compiled, false, &steps);
    writer.code(PM_JOURNAL_METHOD_CODE, second, PM_SEEN_EVENT, place, code.size(),
                varint(4) + word(0, 4) + varint(0) + varint(0) + varint(0) +
                    std::string(steps.bytes, steps.bytes + steps.size));
    pm_buffer_free(&steps);
    Reader reader(writer.bytes);
    for (size_t offset = 0; offset < code.size(); offset++) {
        ASSERT_EQ(reader.at(second, place + offset), expected[offset]) << offset;
    }
}

TEST(Timeline, TakesTheLiveCodeOrElseTheNext) {
    Writer writer;
    writer.unload(writer.load('A', 2 * second), 3 * second);
    writer.unload(writer.load('B', 4 * second), 5 * second);
    writer.load('C', 500 * second);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(1900 * ms), "A.run");
    EXPECT_EQ(reader.at(3 * second - 1), "A.run");
    EXPECT_EQ(reader.at(3 * second), "B.run");
    EXPECT_EQ(reader.at(6 * second), "-") << "no event is that late";
    EXPECT_EQ(reader.at(499 * second), "C.run");
    EXPECT_EQ(reader.at(2 * second, place + 0x100), "-");
}

TEST(Timeline, AnUnloadThatWaitedInTheQueueWithTheNextLoadIsNotTrusted) {
    Writer writer;
    uint64_t old = writer.load('A', 2 * second);
    for (uint64_t i = 0; i < 200; i++) {
        writer.load('X', 3 * second + i * ms / 10, PM_SEEN_EVENT, place * (i + 2));
    }
    writer.unload(old, 3020 * ms);
    writer.load('B', 3020 * ms + 1000);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(2999 * ms), "A.run");
    EXPECT_EQ(reader.at(3010 * ms), "?");
    EXPECT_EQ(reader.at(3020 * ms), "B.run");
}

TEST(Timeline, CodeThatGoesWithoutAnUnload) {
    Writer writer;
    writer.stub("scratch buffer", 2 * second, PM_SEEN_REPLAY, place, 0x1000);
    writer.load('A', 5 * second);
    writer.load('B', 9 * second, PM_SEEN_REPLAY);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(4 * second), "A.run");
    EXPECT_EQ(reader.at(8 * second), "A.run");
    EXPECT_EQ(reader.at(8900 * ms), "?");
    EXPECT_EQ(reader.at(9 * second), "B.run");
}

TEST(Timeline, TheInnermostStubWins) {
    Writer writer;
    writer.stub("inner", second, PM_SEEN_EVENT, place + 0x40, 0x40);
    writer.stub("outer", 2 * second, PM_SEEN_REPLAY, place, 0x100000);
    writer.stub("later", 3 * second, PM_SEEN_EVENT, place + 0x80, 0x40);
    Reader reader(writer.bytes);
    for (uint64_t time : {4 * second, PM_TIME_UNKNOWN}) {
        EXPECT_EQ(reader.at(time, place + 0x3f), "outer");
        EXPECT_EQ(reader.at(time, place + 0x40), "inner");
        EXPECT_EQ(reader.at(time, place + 0x80), "later");
        EXPECT_EQ(reader.at(time, place + 0xfffff), "outer");
    }
}

TEST(Timeline, WithoutATimeOnlyASoleOwnerIsNamed) {
    Writer writer;
    writer.unload(writer.load('A', 2 * second), 3 * second);
    writer.load('B', 4 * second, PM_SEEN_EVENT, place + 0x80);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(PM_TIME_UNKNOWN), "A.run");
    EXPECT_EQ(reader.at(PM_TIME_UNKNOWN, place + 0x80), "?");
    EXPECT_EQ(reader.at(PM_TIME_UNKNOWN, place + 0x100), "B.run");
}

TEST(Timeline, AGapKeepsOnlyTheNamesOfCodeThatStayed) {
    Writer writer(second, PM_START_ATTACH);
    writer.load('A', second, PM_SEEN_REPLAY);
    writer.load('B', second, PM_SEEN_REPLAY, 2 * place);
    writer.stub("stub", second, PM_SEEN_REPLAY, 4 * place, 0x10);
    writer.stop(2 * second, PM_STOP_DETACH);
    writer.start(4 * second, PM_START_ATTACH);
    writer.load('A', 4 * second, PM_SEEN_REPLAY);
    writer.load('C', 4 * second, PM_SEEN_REPLAY, 2 * place);
    writer.load('D', 4 * second, PM_SEEN_REPLAY, 3 * place);
    writer.stop(5 * second, PM_STOP_DETACH);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.at(3 * second), "A.run");
    EXPECT_EQ(reader.at(PM_TIME_UNKNOWN), "A.run");
    EXPECT_EQ(reader.warnings(), "");
    EXPECT_EQ(reader.at(3 * second, 2 * place), "?");
    EXPECT_EQ(reader.at(3 * second, 3 * place), "-");
    EXPECT_EQ(reader.at(6 * second), "?");
    EXPECT_EQ(reader.at(6 * second, 4 * place), "stub");
    EXPECT_THAT(reader.warnings(), HasSubstr("was not recording"));
    EXPECT_EQ(reader.at(500 * ms), "A.run");
    EXPECT_THAT(reader.warnings(), HasSubstr("older than the attach"));
}

namespace {

// A runs and goes, B takes its place and stays, and the journal is renewed after 100 seconds.
struct Renewal {
    Writer before;
    Writer after{100 * second, PM_START_RENEWAL};

    Renewal() {
        before.unload(before.load('A', 2 * second), 3 * second);
        before.load('B', 4 * second);
        before.stop(100 * second + 1, PM_STOP_SUPERSEDED);
        after.load('B', 4 * second, PM_SEEN_EARLIER);
    }
};

} // namespace

TEST(Timeline, ASampleOlderThanTheKeptHistoryHasNoName) {
    Reader reader(Renewal().after.bytes);
    EXPECT_EQ(reader.at(5 * second), "B.run");
    EXPECT_EQ(reader.at(2500 * ms), "-");
    EXPECT_EQ(reader.at(PM_TIME_UNKNOWN), "?");
    EXPECT_THAT(reader.warnings(), HasSubstr("older than the history"));
}

TEST(Timeline, AReaderThatFollowsARenewalLosesNothing) {
    Renewal files;
    Reader live(files.before.bytes);
    pm_jit *jit = live.jit.get();
    ASSERT_TRUE(pm_jit_is_superseded(jit));
    ASSERT_TRUE(pm_jit_continue(jit, live.file("second", files.after.bytes), nullptr));
    Reader joined(files.before.bytes + files.after.bytes);
    for (const Reader *reader : {&live, &joined}) {
        EXPECT_FALSE(pm_jit_is_superseded(reader->jit.get()));
        EXPECT_EQ(reader->at(2500 * ms), "A.run");
        EXPECT_EQ(reader->at(50 * second), "B.run");
        EXPECT_EQ(reader->at(200 * second), "B.run");
        EXPECT_EQ(reader->warnings(), "");
    }
    pm_jit_forget(jit, 200 * second);
    EXPECT_EQ(live.at(2500 * ms), "-");
    EXPECT_EQ(live.at(200 * second), "B.run");

    g_autoptr(GError) error = nullptr;
    EXPECT_FALSE(
        pm_jit_continue(jit, live.file("third", Writer(0, PM_START_LAUNCH, 8).bytes), &error));
    EXPECT_THAT(error->message, HasSubstr("another process"));
}

TEST(Timeline, AgreesWithAModelOfTheCodeCache) {
    struct Life {
        uint64_t start, size, from, until, number;
        char name;
    };
    std::mt19937_64 random(1);
    Writer writer;
    std::vector<Life> lives;
    for (uint64_t time = 2 * second; lives.size() < 500; time += 20 * ms) {
        Life life{place + random() % 0x20000, 1 + random() % (32U << random() % 11), time,
                  UINT64_MAX};
        for (Life &old : lives) {
            if (old.until == UINT64_MAX && old.start < life.start + life.size &&
                life.start < old.start + old.size) {
                old.until = time - 10 * ms;
                writer.unload(old.number, old.until);
            }
        }
        life.name = static_cast<char>('A' + lives.size() % 26);
        life.number = writer.load(life.name, time + 2 * ms, PM_SEEN_EVENT, life.start, life.size);
        lives.push_back(life);
    }
    Reader reader(writer.bytes);
    for (const Life &life : lives) {
        for (uint64_t address : {life.start, life.start + life.size - 1}) {
            for (uint64_t time : {life.from, std::min(life.until, 99 * second) - 1}) {
                ASSERT_EQ(reader.at(time, address), life.name + std::string(".run"));
                pm_code_match match = pm_jit_find(reader.jit.get(), address, time);
                ASSERT_EQ(pm_jit_find(reader.jit.get(), address, match.from).code, match.code);
                ASSERT_EQ(pm_jit_find(reader.jit.get(), address, match.until - 1).code, match.code);
            }
        }
    }
}

TEST(Timeline, MethodAddressesAreReused) {
    Writer writer;
    writer.type('A', 2 * second, place, PM_SEEN_REPLAY);
    writer.type('B', 4 * second, place);
    writer.stop(5 * second, PM_STOP_DETACH);
    writer.start(7 * second, PM_START_ATTACH);
    writer.type('C', 7 * second, place, PM_SEEN_REPLAY);
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.method_at(second), "A.run");
    EXPECT_EQ(reader.method_at(4 * second - 1), "A.run");
    EXPECT_EQ(reader.method_at(4 * second), "B.run");
    EXPECT_EQ(reader.method_at(6 * second), "-");
    EXPECT_EQ(reader.method_at(8 * second), "C.run");
    EXPECT_EQ(reader.method_at(PM_TIME_UNKNOWN), "-");
}

TEST(Timeline, ThreadsAreRenamedAndTheirIdsReused) {
    Writer writer;
    writer.thread(2 * second, "first");
    writer.thread(3 * second, "renamed");
    writer.thread(4 * second, nullptr);
    writer.thread(20 * second, "second");
    Reader reader(writer.bytes);
    EXPECT_EQ(reader.thread_at(1999 * ms), "first");
    EXPECT_EQ(reader.thread_at(4001 * ms), "renamed");
    EXPECT_EQ(reader.thread_at(10 * second), "-");
    EXPECT_EQ(reader.thread_at(19999 * ms), "second");
    EXPECT_EQ(reader.thread_at(PM_TIME_UNKNOWN), "-");
    pm_jit_forget(reader.jit.get(), 30 * second);
    EXPECT_EQ(reader.thread_at(PM_TIME_UNKNOWN), "second");
}

TEST(ClockName, CarriesTheTagAndTheTime) {
    std::mt19937_64 random(1);
    uint32_t tag = 0;
    uint64_t time = 0;
    for (int i = 0; i < 1000; i++) {
        auto journal_tag = static_cast<uint32_t>(random());
        uint64_t now = random() >> 6;
        char name[PM_CLOCK_NAME_SIZE];
        pm_clock_name_encode(name, journal_tag, now);
        ASSERT_TRUE(pm_clock_name_decode(name, &tag, &time));
        ASSERT_EQ(tag, pm_clock_tag(journal_tag));
        ASSERT_LT(now - time, 1024);
    }
    for (const char *name : {"", "pm~", "pm~AAAA AAAAAAA", "C2 CompilerThre", "pm~AAAAAAAAAAAAA"}) {
        EXPECT_FALSE(pm_clock_name_decode(name, &tag, &time)) << name;
    }
}
