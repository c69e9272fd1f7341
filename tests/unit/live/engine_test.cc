// The parts of a live recording that need no process.
#include "support/support.h"

#include "host/system.h"
#include "live/event_choice.h"
#include "live/merge.h"
#include "live/timetable.h"

#include <deque>

using testing::ElementsAre;

namespace {

struct Queued {
    explicit Queued(std::deque<uint64_t> all) : times(std::move(all)) {
        source.next = [](pm_record_source *base, uint64_t horizon, pm_record *record, GError **) {
            std::deque<uint64_t> &left = reinterpret_cast<Queued *>(base)->times;
            if (left.empty() || left.front() > horizon) {
                return left.empty() ? PM_READ_END : PM_READ_AGAIN;
            }
            record->time = left.front();
            left.pop_front();
            return PM_READ_RECORD;
        };
    }

    pm_record_source source = {};
    std::deque<uint64_t> times;
};

TEST(Merge, GivesRecordsInOrderUpToTheHorizonAndEndsWithTheLastSource) {
    Queued first({1, 4, 5});
    Queued second({2, 3, 7, 9});
    pm_record_source *sources[] = {&first.source, &second.source};
    g_autoptr(pm_record_source) merged = pm_merge_new(nullptr, sources, 2);
    auto read = [&](uint64_t horizon, pm_read_status expected) {
        std::vector<uint64_t> times;
        pm_record record = {};
        pm_read_status status = PM_READ_RECORD;
        while ((status = merged->next(merged, horizon, &record, nullptr)) == PM_READ_RECORD) {
            times.push_back(record.time);
        }
        EXPECT_EQ(status, expected);
        return times;
    };
    EXPECT_THAT(read(4, PM_READ_AGAIN), ElementsAre(1, 2, 3, 4));
    EXPECT_THAT(read(8, PM_READ_AGAIN), ElementsAre(5, 7));
    EXPECT_THAT(read(9, PM_READ_END), ElementsAre(9));
}

TEST(Timetable, KeepsItsBeatAfterALateCutAndLeavesNoStub) {
    const uint64_t start = 5 * PM_MILLISECOND;
    pm_timetable table;
    pm_timetable_init(&table, start, 4 * PM_SECOND + PM_MILLISECOND, PM_SECOND);
    EXPECT_EQ(table.next_cut, start + PM_SECOND);
    pm_timetable_cut(&table, start + 2500 * PM_MILLISECOND);
    EXPECT_EQ(table.next_cut, start + 3 * PM_SECOND);
    pm_timetable_cut(&table, table.next_cut);
    EXPECT_EQ(table.next_cut, PM_NEVER);

    pm_timetable_stop(&table, start + 3 * PM_SECOND + PM_MILLISECOND);
    EXPECT_EQ(pm_timetable_open_until(&table), start + 2500 * PM_MILLISECOND);
    pm_timetable_close(&table);
    EXPECT_EQ(table.open_since, start + 2500 * PM_MILLISECOND);
    EXPECT_EQ(pm_timetable_open_until(&table), PM_NEVER);
    pm_timetable_clear(&table);
}

struct Choice : pm_event_choice {
    Choice(Args values, pm_event_request request = {}) : pm_event_choice() {
        std::vector<char *> names;
        for (std::string &value : values) {
            names.push_back(value.data());
        }
        names.push_back(nullptr);
        request.names = values.empty() ? nullptr : names.data();
        EXPECT_TRUE(pm_event_choice_make(this, &request, nullptr));
    }
    ~Choice() {
        pm_event_choice_clear(this);
    }
    Choice(const Choice &) = delete;
    Choice &operator=(const Choice &) = delete;

    std::vector<std::string> kernel_events() const {
        return {kernel.events, kernel.events + g_strv_length(kernel.events)};
    }
};

TEST(EventChoice, SortsNamesByWhoSamplesThem) {
    EXPECT_THAT(Choice({}).kernel_events(), ElementsAre("cpu"));

    Choice mixed({"alloc,wall", "cpu/event=1,umask=2/,wall"});
    EXPECT_THAT(mixed.kernel_events(), ElementsAre("wall", "cpu/event=1,umask=2/"));
    EXPECT_EQ(mixed.agent.events, PM_AGENT_ALLOC | PM_AGENT_WALL);
    EXPECT_EQ(mixed.agent.optional, PM_AGENT_WALL);
    EXPECT_STREQ(mixed.first, "alloc");
}

TEST(EventChoice, AllInsistsOnlyOnWhatIsNamedBesideIt) {
    Choice all({"all,lock,wall"});
    EXPECT_THAT(all.kernel_events(), ElementsAre("wall", "cpu", "off-cpu"));
    EXPECT_EQ(all.kernel_needed, 1U);
    EXPECT_EQ(all.agent.events & ~all.agent.optional, PM_AGENT_LOCK);
    EXPECT_EQ(Choice({"all"}, {.no_attach = true}).agent.events, 0U);
}

TEST(EventChoice, GivesTheCountToOneKindOfEvent) {
    Choice memory({"cpu,alloc"}, {.frequency = 49, .count = 4096});
    EXPECT_EQ(std::tuple(memory.kernel.frequency, memory.kernel.period, memory.agent.interval),
              std::tuple(49U, 0U, 4096U));
    Choice faults({"page-faults,lock"}, {.count = 100});
    EXPECT_EQ(std::tuple(faults.kernel.period, faults.agent.interval), std::tuple(100U, 0U));
    EXPECT_EQ(Choice({"lock"}, {.count = 100}).agent.interval, 100U);
}

} // namespace
