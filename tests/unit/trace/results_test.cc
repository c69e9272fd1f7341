// Reading tallies, and the table made of them.
#include <random>

#include "support/support.h"

extern "C" {
#include "trace/table.h"
}

namespace {

using namespace std::string_literals;

template <typename T> std::string bytes_of(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

struct Tally {
    std::string records;

    uint32_t add(pm_tally_kind kind, uint32_t subject, const std::string &contents) {
        auto offset = static_cast<uint32_t>(sizeof(pm_tally_header) + records.size());
        records += bytes_of(pm_tally_record{kind, subject, contents.size()}) + contents;
        return offset;
    }

    void add_method(uint32_t site, const std::string &name,
                    const std::vector<uint64_t> &durations) {
        add(PM_TALLY_METHOD, site, "a.B\0"s + name + "\0()V\0\0"s);
        pm_tally_counts counts = {.started = durations.size(), .shortest = UINT64_MAX};
        for (uint64_t duration : durations) {
            counts.total += duration;
            counts.shortest = std::min(counts.shortest, duration);
            counts.longest = std::max(counts.longest, duration);
            pm_tally_row row = {pm_tally_bucket(duration) / PM_TALLY_BUCKETS};
            row.calls[pm_tally_bucket(duration) % PM_TALLY_BUCKETS] = 1;
            add(PM_TALLY_ROW, site, bytes_of(row));
        }
        add(PM_TALLY_COUNTS, site, bytes_of(counts));
    }

    std::string bytes() const {
        return bytes_of(pm_tally_header{sizeof(pm_tally_header) + records.size()}) + records;
    }
};

bool add(pm_trace_results *results, const std::string &tally, GError **error = nullptr) {
    std::vector<uint8_t> bytes(tally.begin(), tally.end());
    pm_tally_origin origin = {7, "java"};
    return pm_trace_results_add(results, bytes.data(), bytes.size(), &origin, error);
}

// Two calls of a.B.f, of which only the one of 30 ns has a stack.
Tally tally_with_a_stack() {
    Tally tally;
    tally.add_method(1, "f", {30, 12});
    uint32_t frame = tally.add(PM_TALLY_FRAME, 0, "La/B;\0f\0()V\0B.java\0"s);
    uint32_t stack = tally.add(
        PM_TALLY_STACK, 1, bytes_of(pm_tally_stack_head{8, 0, 1}) + bytes_of(frame) + "main\0"s);
    tally.add(PM_TALLY_SAMPLE, stack, bytes_of(pm_tally_sample{5, 1, 30}));
    return tally;
}

} // namespace

TEST(Results, PercentilesAreWithinTwoPercent) {
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (size_t count : {1, 2, 99, 100, 1001}) {
        std::vector<uint64_t> durations(count);
        std::generate(durations.begin(), durations.end(),
                      [&] { return (random() >> 16) >> (random() % 48); });
        Tally tally;
        tally.add_method(1, "f", durations);
        g_autoptr(pm_trace_results) results = pm_trace_results_new(nullptr);
        ASSERT_TRUE(add(results, tally.bytes()));
        const auto *method = static_cast<pm_traced_method *>(results->methods->pdata[0]);
        std::sort(durations.begin(), durations.end());
        for (unsigned percent : {50, 90, 99, 100}) {
            auto exact = static_cast<double>(durations[(count * percent + 99) / 100 - 1]);
            EXPECT_NEAR(static_cast<double>(pm_traced_method_percentile(method, percent)), exact,
                        exact * 0.02);
        }
    }
}

TEST(Results, TheTableIsSortedAlignedAndFreeOfControlCharacters) {
    Tally tally;
    tally.add_method(1, "idle", {});
    tally.add_method(2, "\33[2Jquick", {5, 999});
    tally.add_method(3, "slow", {999'600'000});
    g_autoptr(pm_trace_results) results = pm_trace_results_new(nullptr);
    ASSERT_TRUE(add(results, tally.bytes()));
    unsigned left_out = 0;
    g_autofree char *table = pm_trace_table(results, false, &left_out);
    EXPECT_STREQ(table, "METHOD         CALLS  EXCEPTIONS   TOTAL    P50    P90    P99    MAX\n"
                        "a.B.slow           1           0   1.00s  1.00s  1.00s  1.00s  1.00s\n"
                        "a.B.?[2Jquick      2           0  1.00us    5ns  999ns  999ns  999ns\n"
                        "a.B.idle           0           0     0ns      -      -      -      -\n");
}

TEST(Results, CallsWithoutAStackStayInTheProfile) {
    g_autoptr(pm_trace_results) results = pm_trace_results_new(pm_traced_calls_new(false));
    ASSERT_TRUE(add(results, tally_with_a_stack().bytes()));
    pm_traced_calls_set_span(results->calls, 1, 100);
    pm_record_source *source = pm_traced_calls_source(results->calls);
    std::vector<std::string> samples;
    for (pm_record record; source->next(source, 0, &record, nullptr) == PM_READ_RECORD;) {
        if (record.kind == PM_RECORD_SAMPLE) {
            const GArray *frames = source->recording->frames;
            samples.push_back(g_array_index(frames, pm_frame_spec, record.sample.names[0]).name +
                              (" " + std::to_string(record.sample.period) + " at " +
                               std::to_string(record.time)));
        }
    }
    EXPECT_THAT(samples, testing::ElementsAre("a.B.f 30 at 5", "[unknown caller] 12 at 100"));
}

TEST(Results, ATallyThatIsCutAnywhereIsAnError) {
    std::string whole = tally_with_a_stack().bytes();
    for (size_t size = 0; size < whole.size(); size++) {
        g_autoptr(pm_trace_results) results = pm_trace_results_new(pm_traced_calls_new(false));
        g_autoptr(GError) error = nullptr;
        ASSERT_FALSE(add(results, whole.substr(0, size), &error)) << size;
        EXPECT_THAT(error->message, HasSubstr("JVM 7 are damaged"));
    }
}

TEST(Results, ReferencesToNothingAreErrors) {
    const std::tuple<pm_tally_kind, uint32_t, std::string> records[] = {
        {PM_TALLY_COUNTS, 9, bytes_of(pm_tally_counts{})},
        {PM_TALLY_ROW, 1, bytes_of(pm_tally_row{PM_TALLY_ROWS})},
        {PM_TALLY_STACK, 1, bytes_of(pm_tally_stack_head{8, 0, 1}) + bytes_of(12345U) + "\0"s},
        {PM_TALLY_SAMPLE, 12345, bytes_of(pm_tally_sample{})},
    };
    for (const auto &[kind, subject, contents] : records) {
        Tally tally = tally_with_a_stack();
        tally.add(kind, subject, contents);
        g_autoptr(pm_trace_results) results = pm_trace_results_new(pm_traced_calls_new(false));
        EXPECT_FALSE(add(results, tally.bytes())) << kind;
    }
}
