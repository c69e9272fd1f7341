#include <algorithm>
#include <fcntl.h>
#include <random>
#include <thread>
#include <unistd.h>

#include "support/support.h"

#include "base/cursor.h"
#include "import/perfdata/reader.h"
#include "unit/perfdata/bytes.h"

using namespace perf_bytes;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace {

// A record, with copies of what it points to.
struct Seen {
    pm_record record;
    Words kernel, user;
    std::string stack;
};

struct Reading {
    std::vector<Seen> seen;
    Words times;
    std::vector<std::string> events, warnings;
    uint64_t lost = 0, throttled = 0;
    int64_t created = 0, modified = 0;
    std::string error;
};

Words chain(const uint8_t *addresses, size_t depth) {
    Words copy;
    for (size_t i = 0; i < depth; i++) {
        copy.push_back(pm_word_at(addresses, i));
    }
    return copy;
}

pm_read_status take(pm_reader *reader, Reading &reading, GError **error = nullptr) {
    pm_record record;
    pm_read_status status;
    while ((status = pm_reader_next(reader, &record, error)) == PM_READ_RECORD) {
        Seen seen{record};
        if (record.kind == PM_RECORD_SAMPLE) {
            const pm_sample &it = record.sample;
            seen.kernel = chain(it.kernel, it.kernel_depth);
            seen.user = chain(it.user, it.user_depth);
            seen.stack.assign(it.stack, it.stack + it.stack_size);
        }
        reading.seen.push_back(seen);
        reading.times.push_back(record.time);
    }
    return status;
}

// Closes `fd`.
Reading read_all(int fd) {
    Reading reading;
    g_autoptr(GError) error = nullptr;
    g_autoptr(pm_reader) reader = pm_reader_open(fd, nullptr, 0, "input", &error);
    close(fd);
    if (reader == nullptr || take(reader, reading, &error) == PM_READ_ERROR) {
        reading.error = error->message;
        return reading;
    }
    const pm_recording *recording = pm_reader_source(reader)->recording;
    for (guint i = 0; i < recording->events->len; i++) {
        reading.events.emplace_back(static_cast<pm_event *>(recording->events->pdata[i])->name);
    }
    for (guint i = 0; i < recording->warnings->len; i++) {
        reading.warnings.emplace_back(static_cast<char *>(recording->warnings->pdata[i]));
    }
    reading.created = recording->created;
    reading.modified = recording->modified;
    reading.lost = recording->lost;
    reading.throttled = recording->throttled;
    return reading;
}

Reading read_path(const std::string &path) {
    return read_all(open(path.c_str(), O_RDONLY));
}

Reading from_file(const std::string &bytes) {
    TempDir dir;
    return read_path(dir.write("perf.data", bytes));
}

struct Pipe {
    Pipe() {
        EXPECT_EQ(pipe(ends), 0);
    }
    void send(const std::string &bytes) const {
        EXPECT_EQ(write(ends[1], bytes.data(), bytes.size()), static_cast<ssize_t>(bytes.size()));
    }
    int ends[2] = {};
};

Reading from_pipe(const std::string &bytes) {
    Pipe channel;
    std::thread writer([&] {
        constexpr size_t STEP = 4093; // splits records at every kind of place
        for (size_t at = 0; at < bytes.size(); at += STEP) {
            channel.send(bytes.substr(at, STEP));
        }
        close(channel.ends[1]);
    });
    Reading reading = read_all(channel.ends[0]);
    writer.join();
    return reading;
}

std::string samples_at(const Words &times) {
    std::string bytes;
    for (uint64_t time : times) {
        bytes += sample({.time = time, .chain = Words(time % 40 + 1, time)});
    }
    return bytes;
}

Words count_to(uint64_t last, uint64_t first = 1, uint64_t step = 1) {
    Words times;
    for (uint64_t time = first; time <= last; time += step) {
        times.push_back(time);
    }
    return times;
}

// As perf writes them: each round holds each CPU's samples up to the moment when perf got to it.
std::string rounds_of_samples(uint64_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<Words> rings(5);
    std::string bytes;
    for (uint64_t time = 1; time <= count;) {
        for (Words &ring : rings) {
            for (unsigned i = random() % 300; i > 0 && time <= count; i--) {
                rings[random() % rings.size()].push_back(time++);
            }
            bytes += samples_at(ring);
            ring.clear();
        }
        bytes += end_of_round();
    }
    for (const Words &ring : rings) {
        bytes += samples_at(ring);
    }
    return bytes;
}

void expect_samples_in_order(const Reading &reading, uint64_t count) {
    ASSERT_EQ(reading.error, "");
    EXPECT_THAT(reading.warnings, IsEmpty());
    ASSERT_EQ(reading.times, count_to(count));
    for (const Seen &seen : reading.seen) {
        ASSERT_EQ(seen.user, Words(seen.record.time % 40 + 1, seen.record.time));
    }
}

std::string user_chain(uint64_t time, uint64_t cookie, uint64_t address, uint32_t tid = 7) {
    return side_record(22, words({cookie, 1, address}), time, 0, tid);
}

std::string deferred_sample(uint64_t time, uint64_t cookie, uint32_t tid = 7) {
    return sample({time, {KERNEL, 0xf00, DEFERRED, cookie}, tid, 1, PERF_RECORD_MISC_KERNEL});
}

std::string build_id(const std::string &path, char byte, size_t size, uint16_t misc) {
    std::string id = std::string(size, byte) + std::string(24 - size, '\0');
    return record(67, raw(-1) + id + text(path), misc);
}

std::string mapping(const std::string &path, uint16_t misc = PERF_RECORD_MISC_USER) {
    return side_record(PERF_RECORD_MMAP, words({pair(7, 7), 0x1000, 0x2000, 0}) + text(path), 1,
                       misc);
}

} // namespace

TEST(Order, EveryContainerGivesTheSameSamplesInTimeOrder) {
    constexpr uint64_t COUNT = 25000; // more than one mapped window and several buffers
    std::string records = rounds_of_samples(COUNT, 1);
    expect_samples_in_order(from_file(file(records)), COUNT);
    expect_samples_in_order(from_pipe(file(records)), COUNT);
    expect_samples_in_order(from_file(pipe_start() + records), COUNT);
    expect_samples_in_order(from_pipe(pipe_start() + records), COUNT);
    expect_samples_in_order(from_file(file(compressed(records, 81, 60001))), COUNT);
    expect_samples_in_order(from_pipe(pipe_start() + compressed(records, 83, 1003)), COUNT);
}

TEST(Order, TheMagicOfEarlyPerfIsRead) {
    std::string records = samples_at({2, 1});
    expect_samples_in_order(from_file(file(records).replace(0, 8, "PERFFILE")), 2);
    expect_samples_in_order(from_pipe(pipe_start().replace(0, 8, "PERFFILE") + records), 2);
}

TEST(Order, ARecordingWithoutRoundsIsSortedWhole) {
    Words times = count_to(3000);
    std::shuffle(times.begin(), times.end(), std::mt19937(2));
    expect_samples_in_order(from_file(file(samples_at(times))), 3000);
}

TEST(Order, EqualTimesKeepTheirOrderAndAStragglerIsNotLost) {
    Reading reading = from_file(file(sample({.time = 5, .tid = 1}) + samples_at({6}) +
                                     sample({.time = 5, .tid = 2}) + end_of_round() +
                                     end_of_round() + compressed(samples_at({2}), 81, 100)));
    ASSERT_THAT(reading.times, ElementsAre(5, 5, 6, 2));
    EXPECT_EQ(reading.seen[0].record.tid, 1U);
}

TEST(Order, TheFilesOfADirectoryAreMerged) {
    TempDir dir;
    dir.write("data", file(samples_at({1}), 24, words({1})));
    dir.write("data.0", samples_at(count_to(9000, 2, 2)));
    dir.write("data.1", "");
    dir.write("data.2", compressed(samples_at(count_to(9000, 3, 2)), 81, 5000));
    expect_samples_in_order(read_path(dir.path()), 9000);

    EXPECT_THAT(read_path(dir / "data").error, HasSubstr("give the directory"));
    unlink((dir / "data.1").c_str());
    EXPECT_THAT(read_path(dir.path()).error, HasSubstr("data.1"));
}

TEST(Order, AReaderCanBeFreedWhileItsPipeIsOpen) {
    Pipe channel;
    channel.send(pipe_start() + samples_at({1}) + end_of_round() + end_of_round());
    g_autoptr(pm_reader) reader = pm_reader_open(channel.ends[0], nullptr, 0, "pipe", nullptr);
    pm_record record;
    EXPECT_EQ(pm_reader_next(reader, &record, nullptr), PM_READ_RECORD);
}

TEST(Samples, ChainsAreSplitByContext) {
    Reading reading = from_file(file(
        sample({1, {KERNEL, 1, 2, USER, 3, KERNEL}, 7, 1, PERF_RECORD_MISC_KERNEL}) +
        sample({.time = 2, .chain = {}}) + sample({3, {USER, 4}, 7, 1, PERF_RECORD_MISC_KERNEL}) +
        sample({4, {}, 7, 1, PERF_RECORD_MISC_GUEST_USER})));
    ASSERT_EQ(reading.seen.size(), 4U);
    EXPECT_THAT(reading.seen[0].kernel, ElementsAre(1, 2));
    EXPECT_THAT(reading.seen[0].user, ElementsAre(3, KERNEL));
    EXPECT_THAT(reading.seen[1].user, ElementsAre(0xabc));
    EXPECT_THAT(reading.seen[2].kernel, ElementsAre(0xabc));
    EXPECT_TRUE(reading.seen[3].record.sample.foreign);
}

TEST(Samples, TheStackCopyIsFoundBehindEveryOtherField) {
    perf_event_attr attr = usual_attr();
    attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                        PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK | 1 << 17 | 1 << 19;
    attr.sample_regs_user = 0b101;
    Words rest = {pair(12, 0),
                  0, // raw data
                  1,
                  0,
                  0x50,
                  0x60,
                  0,
                  0, // a branch, with an index and a counter
                  PERF_SAMPLE_REGS_ABI_64,
                  1,
                  2, // registers
                  16,
                  0x636261,
                  0,
                  3, // three valid bytes of sixteen
                  0};
    Reading reading = from_file(pipe_start(attr) + sample({.chain = {}, .rest = rest}));
    ASSERT_EQ(reading.seen.size(), 1U);
    EXPECT_EQ(reading.seen[0].stack, "abc");
    EXPECT_THAT(reading.seen[0].user, ElementsAre(0xabc, 0x51));
}

TEST(Samples, ALeaderGivesASampleForEachCounterThatMoved) {
    perf_event_attr attr = usual_attr();
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | 1 << 4;
    attr.inherit = 1;
    auto counted = [](uint64_t time, uint32_t tid, uint64_t leader, uint64_t member) {
        return sample({.time = time, .tid = tid, .counters = {2, 0, leader, 1, 0, member, 2, 0}});
    };
    Reading reading = from_file(pipe_start(attr) + attr_record(attr, 2) + counted(1, 7, 100, 5) +
                                counted(2, 8, 130, 0) + counted(3, 7, 250, 5));
    std::vector<Words> periods;
    periods.reserve(reading.seen.size());
    for (const Seen &seen : reading.seen) {
        periods.push_back({seen.record.sample.event, seen.record.sample.period});
    }
    EXPECT_THAT(periods, ElementsAre(Words{0, 100}, Words{1, 5}, Words{0, 130}, Words{0, 150}));
}

TEST(Samples, DeferredChainsAreJoinedAndEachThreadStaysInOrder) {
    Reading reading =
        from_file(file(deferred_sample(1, 50) + deferred_sample(2, 50, 8) + side_record(14, "", 3) +
                       end_of_round() + deferred_sample(4, 50) + end_of_round() + end_of_round() +
                       user_chain(5, 49, 0x999) + user_chain(6, 50, 0x111) +
                       deferred_sample(7, 51) + deferred_sample(8, 52) + user_chain(9, 52, 0x222)));
    ASSERT_THAT(reading.times, ElementsAre(1, 3, 4, 7, 8, 2));
    std::vector<Words> chains;
    chains.reserve(reading.seen.size());
    for (const Seen &seen : reading.seen) {
        chains.push_back(seen.user);
    }
    EXPECT_THAT(chains,
                ElementsAre(Words{0x111}, Words{}, Words{0x111}, Words{}, Words{0x222}, Words{}));
    EXPECT_THAT(reading.seen[0].kernel, ElementsAre(0xf00));
    EXPECT_THAT(reading.warnings,
                ElementsAre(HasSubstr("2 samples show only their kernel frames")));
}

TEST(Samples, LossesAreCountedOnce) {
    Reading reading =
        from_file(file(side_record(PERF_RECORD_LOST, words({1, 30}), 1) +
                       side_record(PERF_RECORD_LOST_SAMPLES, words({2}), 2) +
                       side_record(PERF_RECORD_THROTTLE, words({3, 1, 1}), 3) +
                       side_record(PERF_RECORD_UNTHROTTLE, words({4, 1, 1}), 4) +
                       side_record(PERF_RECORD_LOST_SAMPLES, words({33}), 0) +
                       side_record(PERF_RECORD_LOST_SAMPLES, words({99}), 0, 1 << 15)));
    EXPECT_EQ(reading.lost, 35U);
    EXPECT_EQ(reading.throttled, 1U);
}

TEST(Events, TheHalvesOfAHybridEventAreOne) {
    Reading reading = from_pipe(
        pipe_start() + attr_record(usual_attr(), 2) + attr_record(usual_attr(), 3) +
        mapping("/early") + end_of_round() + end_of_round() + event_name(1, "cpu_atom/cycles/P") +
        event_name(2, "cpu_core/branches/") + event_name(3, "cpu_core/cycles/P") +
        sample({.time = 2, .id = 3}) + sample({.time = 3, .id = 2}));
    EXPECT_THAT(reading.events, ElementsAre("cycles:P", "cpu_core/branches/"));
    ASSERT_EQ(reading.seen.size(), 3U);
    EXPECT_EQ(reading.seen[1].record.sample.event, 0U);
    EXPECT_EQ(reading.seen[2].record.sample.event, 1U);
}

TEST(Events, TracepointsAreNamedFromTheTracingData) {
    perf_event_attr attr = usual_attr();
    attr.type = PERF_TYPE_TRACEPOINT;
    attr.config = 316;
    std::string format = "name: sched_switch\nID: 316\nformat:\n";
    std::string empty_file = '\0' + words({0});
    std::string data = text(std::string("\x17\x08\x44tracing0.6\0\0\x08", 16) + raw(4096) +
                            "header_page" + empty_file + "header_event" + empty_file + raw(0) +
                            raw(1) + "sched" + '\0' + raw(1) + words({format.size()}) + format);
    Reading reading = from_pipe(pipe_start(attr) + record(66, words({data.size()})) + data +
                                record(71, words({16})) + words({0, 0}) + samples_at({1}));
    EXPECT_THAT(reading.events, ElementsAre("sched:sched_switch"));
    expect_samples_in_order(reading, 1);
}

TEST(Events, NamesMatchWithOrWithoutModifiers) {
    const std::vector<std::pair<const char *, const char *>> same = {
        {"cycles:ppp", "cycles"},
        {"cycles:u", "cycles:u"},
        {"cycles:P", "cpu_atom/cycles/P"},
        {"cpu_core/cycles:ppp/", "cpu-cycles"},
        {"cpu-clock/freq=99/u", "cpu-clock"},
        {"cpu/mem-loads,ldlat=30/P", "mem-loads"},
        {"sched:sched_switch", "sched:sched_switch"},
        {"cs", "context-switches"}};
    for (auto [name, wanted] : same) {
        EXPECT_TRUE(pm_event_matches(name, wanted)) << name << " " << wanted;
    }
    const std::vector<std::pair<const char *, const char *>> other = {
        {"cycles:u", "cycles:k"},
        {"ref-cycles", "cycles"},
        {"sched:sched_switch", "sched"},
        {"msr/tsc/", "msr/smi/"},
        {"cpu/event=0x3c,umask=1/", "cpu/event=0x3c,umask=2/"},
        {"uncore/event=1/", "uncore/event=2/"}};
    for (auto [name, wanted] : other) {
        EXPECT_FALSE(pm_event_matches(name, wanted)) << name << " " << wanted;
    }
}

TEST(Mappings, BuildIdsComeFromTheRecordOrTheTable) {
    constexpr uint16_t user = PERF_RECORD_MISC_USER;
    constexpr uint16_t kernel = PERF_RECORD_MISC_KERNEL;
    std::string table = build_id("/md5", 'a', 16, user) +
                        build_id("/boot/vmlinux", 'k', 20, kernel) +
                        build_id("/twice", 'x', 20, user) + build_id("/twice", 'y', 20, user);
    std::string own = words({pair(7, 7), 0, 0, 0}) + raw(20) + std::string(20, 'o') + words({0});
    Reading reading = from_file(
        file(mapping("/md5") + mapping("[kernel.kallsyms]_text", kernel) + mapping("/twice") +
                 side_record(PERF_RECORD_MMAP2, own + text("/md5"), 1, 1 << 14),
             2, table));
    std::vector<std::string> ids;
    for (const Seen &seen : reading.seen) {
        const pm_build_id &id = seen.record.mapping.build_id;
        ids.emplace_back(id.bytes, id.bytes + id.size);
    }
    EXPECT_THAT(ids,
                ElementsAre(std::string(16, 'a'), std::string(20, 'k'), "", std::string(20, 'o')));
}

TEST(Mappings, OnlyAFileOfTheRecordingsOwnHasTimes) {
    Reading stored = from_file(file(sample({})));
    EXPECT_GT(stored.modified, 0);
    EXPECT_LE(stored.created, stored.modified);
    Reading piped = from_pipe(file(sample({})));
    EXPECT_EQ(piped.modified, 0);
    EXPECT_EQ(piped.created, 0);
}

TEST(Damage, AFileCutAtAnyByteGivesItsWholeSamplesAndAWarning) {
    std::string one = sample({});
    std::string whole = file(one + one + one, 6, raw(8) + text("x86_64"));
    size_t start = file("").size();
    for (size_t size = 0; size < whole.size(); size++) {
        Reading reading = from_file(whole.substr(0, size));
        ASSERT_EQ(reading.error.empty(), size >= start) << size;
        if (size >= start) {
            ASSERT_EQ(reading.seen.size(), std::min<size_t>((size - start) / one.size(), 3))
                << size;
            ASSERT_THAT(reading.warnings, testing::Contains(HasSubstr("cut short"))) << size;
        }
    }
}

TEST(Damage, APipeCutAtAnyByteGivesItsWholeSamples) {
    std::string one = sample({});
    std::string whole = pipe_start() + one + one + one;
    size_t start = pipe_start().size();
    for (size_t size = start; size < whole.size(); size++) {
        Reading reading = from_pipe(whole.substr(0, size));
        ASSERT_EQ(reading.seen.size(), (size - start) / one.size()) << size;
        ASSERT_EQ(reading.warnings.empty(), (size - start) % one.size() == 0) << size;
    }
}

TEST(Damage, CompressedDataCutAtAnyByteGivesAWarning) {
    std::string records = compressed(samples_at(count_to(10)), 81, 50);
    std::string whole = file(records);
    for (size_t size = whole.size() - records.size(); size < whole.size(); size++) {
        Reading reading = from_file(whole.substr(0, size));
        ASSERT_EQ(reading.times, count_to(reading.times.size())) << size;
        ASSERT_FALSE(reading.warnings.empty()) << size;
    }
}

TEST(Damage, BadRecordsAreCountedAndReported) {
    std::string too_deep = record(PERF_RECORD_SAMPLE, words({1, 0, 0, 2, 1, 1000}));
    Reading reading = from_file(file(samples_at({1}) + too_deep + record(55, "") + samples_at({3}) +
                                     words({0}) + samples_at({4})));
    EXPECT_THAT(reading.times, ElementsAre(1, 3));
    EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("a record has no size"),
                                              HasSubstr("unknown types"), HasSubstr("damaged")));
}

TEST(Damage, ForeignFilesAreRefusedWithTheCause) {
    EXPECT_THAT(from_file("").error, HasSubstr("input: it is empty"));
    EXPECT_THAT(from_pipe("not a recording at all").error, HasSubstr("not a perf recording"));
    EXPECT_THAT(from_file("2ELIFREP" + words({0})).error, HasSubstr("big-endian"));
    TempDir empty;
    EXPECT_THAT(read_path(empty.path()).error, HasSubstr("not a whole perf recording"));
}
