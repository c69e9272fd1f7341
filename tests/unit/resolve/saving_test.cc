// What a resolver saves resolves to the same profile.
#include <array>
#include <fcntl.h>
#include <random>
#include <sstream>
#include <thread>
#include <unistd.h>
#include <utility>

#include "unit/resolve/scene.h"

#include "import/perfdata/reader.h"

namespace {

// All that a writer could tell of a profile, in an order that does not depend on its ids.
std::string describe(const pm_profile *profile) {
    std::ostringstream text;
    auto string = [&](uint32_t id) { return pm_profile_string(profile, id); };
    std::map<std::string, std::pair<uint64_t, uint64_t>> counts;
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count &count = g_array_index(profile->counts, pm_count, i);
        const pm_thread &thread = g_array_index(profile->threads, pm_thread, count.thread);
        std::ostringstream key;
        key << count.event << ' ' << count.slice << ' ' << +count.state << ' ' << thread.tid << ' '
            << string(thread.name) << ' ' << string(thread.service) << ' ' << string(thread.pod);
        for (uint32_t at = count.node; at != PM_ROOT;
             at = pm_tree_node(&profile->tree, at).parent) {
            pm_frame_spec frame = pm_profile_spec(profile, pm_tree_node(&profile->tree, at).frame);
            key << ';' << frame.name << frame.file << frame.line << frame.kind;
        }
        counts[key.str()].first += count.samples;
        counts[key.str()].second += count.weight;
    }
    for (const auto &[key, sums] : counts) {
        text << key << ' ' << sums.first << ' ' << sums.second << '\n';
    }
    for (guint i = 0; i < profile->events->len; i++) {
        const pm_profile_event *event = pm_profile_event_at(profile, i);
        text << event->name << event->unit << event->period << event->elapsed << '\n';
    }
    for (guint i = 0; i < profile->facts->len; i++) {
        text << string(g_array_index(profile->facts, pm_fact, i).text) << '\n';
    }
    text << profile->start_time << ' ' << profile->duration << ' ' << profile->quality.lost << ' '
         << profile->recorder << notes_of(profile);
    return text.str();
}

class Saving : public Scene {
  protected:
    void SetUp() override {
        options.detail = PM_DETAIL_EVENTS | PM_DETAIL_OWNERS | PM_DETAIL_TIME | PM_DETAIL_KINDS |
                         PM_DETAIL_LINES | PM_DETAIL_SOURCES;
        recording->recorder = PM_RECORDER_PERFMAP;
        recording->wall_offset = 1700000000 * static_cast<int64_t>(SECOND);
        recording->command = g_strdup("perfmap record -e all");
        recording->modified = recording->wall_offset; // or it would get a live recording's remedies
        add_event("cpu")->monotonic = true;
        path = dir / "perf.data";
    }
    void TearDown() override {
        pm_perfdata_writer_free(options.save);
        close(fd);
    }

    void save_to(int descriptor) {
        fd = descriptor;
        options.save = pm_perfdata_writer_new(fd, recording);
    }

    std::string finish() {
        g_autoptr(GError) error = nullptr;
        return pm_perfdata_writer_finish(options.save, &error) ? "" : error->message;
    }

    Profile resolve_saved() const {
        int saved = open(path.c_str(), O_RDONLY | O_CLOEXEC);
        g_autoptr(pm_reader) reader = pm_reader_open(saved, nullptr, 0, "saved", nullptr);
        close(saved);
        pm_resolve_options again = options;
        again.save = nullptr;
        return {pm_resolve_source(pm_reader_source(reader), &again, nullptr), pm_profile_free};
    }

    // Their addresses do not compress.
    void send_noise(int samples) {
        std::mt19937_64 random(5); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
        for (int i = 0; i < samples; i++, now += 1000) {
            sample({random() >> 20, random() >> 20, START, at(random() % 2)});
        }
    }

    std::string path;
    int fd = -1;
};

TEST_F(Saving, KeepsEveryFormEventAndLabel) {
    pm_event *wall = add_event("wall");
    wall->weighted = wall->elapsed = wall->monotonic = true;
    wall->interval = 50;
    wall->stack_size = 4096;
    wall->stack_size_limit = 65528;
    OldJournal journal;
    journal.load_class("Lazy", 1, 0x5000);
    journal.compile("Hot", 1, CODE);
    journal.name_thread(2, "a name that the kernel would cut");
    save_to(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    start({});
    pm_resolver_advance(resolver, now);
    start_jvm(journal);
    add(PM_RECORD_LABELS, PID, PID, {.labels = {.service = "shop", .pod = "4f"}});
    add(PM_RECORD_FORK, PID, PID + 1, {.fork = {PID, PID}});
    add(PM_RECORD_KSYMBOL, 0, 0, {.mapping = {.start = 0xff00, .size = 16, .path = "bpf_prog"}});
    now += SECOND;
    const uint64_t kernel = 0xff08;
    send({.kernel = reinterpret_cast<const uint8_t *>(&kernel),
          .kernel_depth = 1,
          .labels = {.inner_tid = 2}},
         {START, at(0)}, PID, PID + 1);
    send({.foreign = true}, {START});
    send_names({{.name = "A.a", .file = "A.java", .line = 7, .kind = PM_FRAME_JAVA}}, {.count = 3});
    event = 1;
    send({.form = PM_STACK_WALKED,
          .truncated = true,
          .labels = {.state = PM_THREAD_PINNED},
          .findings = {true, true, PM_FROZEN_UNREADABLE}},
         std::vector<uint64_t>(20000, at(0)));
    pm_event *late = add_event("live", PM_PERIOD_BYTES);
    late->weighted = late->monotonic = true;
    event = 2;
    now -= SECOND / 2;
    send_calls({{0x5000, 4}}, {.labels = {"new byte[]", 77, "order-7"}});
    add(PM_RECORD_EXIT, PID, PID + 1);
    pm_resolver_advance(resolver, now += 3 * SECOND);
    recording->lost = 12;
    g_ptr_array_add(recording->warnings, g_strdup("something was amiss"));

    std::string live = describe(take().get());
    ASSERT_EQ(finish(), "");
    EXPECT_TRUE(describe(resolve_saved().get()) == live);
    for (const char *part : {"kernel would cut", "order-7", "Lazy.run", "new byte[]", "[pinned]",
                             "A.java7", "bpf_prog", "[guest]", "shop", "amiss", "collector"}) {
        EXPECT_TRUE(contains(live, part)) << part;
    }
}

TEST_F(Saving, KeepsNoByteOfAStackCopy) {
    auto *copied = static_cast<pm_event *>(recording->events->pdata[0]);
    copied->regs_mask = 0xff0fff;
    save_to(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    start({});
    std::mt19937_64 random(3); // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
    std::vector<uint64_t> secret(4096);
    std::generate(secret.begin(), secret.end(), random);
    const std::vector<uint64_t> registers(20, START);
    send({.form = PM_STACK_COPY,
          .regs = reinterpret_cast<const uint8_t *>(registers.data()),
          .stack = reinterpret_cast<const uint8_t *>(secret.data()),
          .stack_size = 4096 * 8});
    std::string live = describe(take().get());
    ASSERT_EQ(finish(), "");
    EXPECT_EQ(describe(resolve_saved().get()), live);
    EXPECT_LT(read_file(path).size(), 1024U);
}

TEST_F(Saving, ADiskThatTakesNothingForNowLosesNoSample) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    save_to(ends[1]);
    start({"LA;::a", "LB;::b"});
    send_noise(30000);
    std::string live = describe(take().get());

    std::thread disk(
        [&] { write_file(path, read_file("/proc/self/fd/" + std::to_string(ends[0]))); });
    EXPECT_EQ(finish(), "");
    close(std::exchange(fd, -1));
    disk.join();
    close(ends[0]);
    EXPECT_GT(read_file(path).size(), 1U << 18) << "too little to fill a pipe";
    EXPECT_EQ(describe(resolve_saved().get()), live);
}

TEST_F(Saving, AFullDiskIsAnErrorAndCostsOnlyTheFile) {
    save_to(open("/dev/full", O_WRONLY | O_CLOEXEC));
    start({"LA;::a", "LB;::b"});
    send_noise(5000);
    EXPECT_EQ(shown_event(take().get()).samples, 5000U);
    EXPECT_THAT(finish(), HasSubstr("No space left"));
}

TEST_F(Saving, EveryBeginningOfTheFileOpens) {
    save_to(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    start({"LA;::a", "LB;::b"});
    for (int i = 0; i < 10; i++) {
        send_noise(3);
        pm_resolver_refresh(resolver);
    }
    ASSERT_EQ(finish(), "");
    std::string whole = read_file(path);
    uint64_t samples = 0;
    for (size_t size = 16; size <= whole.size(); size += 7) {
        write_file(path, whole.substr(0, size));
        uint64_t found = shown_event(resolve_saved().get()).samples;
        ASSERT_GE(found, samples);
        samples = found;
    }
    EXPECT_EQ(samples, 30U);
}

TEST_F(Saving, PerfReadsIt) {
    require_perf();
    save_to(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    start({"LA;::a", "LB;::b"});
    send_noise(20000);
    ASSERT_EQ(finish(), "");
    std::vector<std::string> lines =
        split(run_ok({"perf", "script", "-i", path, "-G", "-F", "comm,event"}).out);
    EXPECT_EQ(
        std::count_if(lines.begin(), lines.end(),
                      [](auto &line) { return contains(line, "java") && contains(line, "cpu:"); }),
        20000);
}

} // namespace
