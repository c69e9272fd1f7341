// What is left of sampled memory after frees, unmappings and collections.
#include "events/ledger.h"
#include "support/support.h"

#include <map>
#include <random>

namespace {

using Weights = std::map<uint64_t, uint64_t>; // by id
using Words = std::vector<uint64_t>;

class Ledger : public testing::Test {
  protected:
    ~Ledger() override {
        pm_ledger_free(ledger);
    }

    // `words` are the registers of a copy, and then its stack.
    void apply(pm_event_message header, const Words &words = Words(3)) {
        header.stack_size = header.kind == PM_MESSAGE_COPY ? words.size() * sizeof words[0] : 0;
        std::vector<uint8_t> bytes(sizeof header + 2 + header.stack_size);
        memcpy(bytes.data(), &header, sizeof header);
        memcpy(bytes.data() + sizeof header + 2, words.data(), header.stack_size);
        pm_message *message = pm_message_new(bytes.data(), bytes.size());
        ASSERT_NE(message, nullptr);
        ASSERT_TRUE(pm_ledger_wants(message));
        pm_ledger_apply(ledger, message);
    }
    void native(pm_event_message_kind kind, uint64_t address, uint64_t weight,
                uint64_t length = 0) {
        apply({.kind = static_cast<uint8_t>(kind),
               .event = PM_AGENT_NATIVE_MEMORY,
               .weight = weight,
               .id = address,
               .length = length});
    }
    void object(pm_event_message_kind kind, uint64_t id) {
        apply({.kind = static_cast<uint8_t>(kind), .event = PM_AGENT_LIVE, .weight = 10, .id = id});
    }
    Weights report() {
        GQueue samples = G_QUEUE_INIT;
        pm_ledger_report(ledger, &samples);
        Weights weights;
        for (GList *link = samples.head; link != nullptr; link = link->next) {
            const pm_event_message &header = static_cast<pm_message *>(link->data)->header;
            weights[header.id] += header.weight;
        }
        g_queue_clear_full(&samples, g_free);
        return weights;
    }

    static constexpr size_t kLimit = 1 << 20;
    pm_ledger *ledger = pm_ledger_new(kLimit);
};

TEST_F(Ledger, ReportsEachBlockThatWasNotFreedOnce) {
    native(PM_MESSAGE_COPY, 16, 100);
    native(PM_MESSAGE_COPY, 32, 200);
    native(PM_MESSAGE_COPY, 48, 300);
    native(PM_MESSAGE_FREED, 32, 0);
    native(PM_MESSAGE_FREED, 64, 0);
    native(PM_MESSAGE_COPY, 48, 400);
    object(PM_MESSAGE_FREED, 16);
    EXPECT_EQ(report(), (Weights{{16, 100}, {48, 400}}));
    EXPECT_EQ(report(), Weights{});
}

TEST_F(Ledger, KeepsAnObjectUntilACollectionHasDealtWithIt) {
    for (uint64_t id : {1, 2, 3, 4}) {
        object(PM_MESSAGE_CALLS, id);
    }
    object(PM_MESSAGE_SURVIVED, 1);
    object(PM_MESSAGE_SURVIVED, 2);
    object(PM_MESSAGE_FREED, 2);
    EXPECT_EQ(report(), (Weights{{1, 10}}));
    object(PM_MESSAGE_SURVIVED, 3);
    object(PM_MESSAGE_FREED, 4);
    EXPECT_EQ(report(), (Weights{{3, 10}}));
}

TEST_F(Ledger, LeavesNoFrameInALibraryThatAnotherHasReplaced) {
    auto load = [&](uint64_t start, uint64_t inode) {
        pm_mapping code = {.start = start, .size = 0x2000, .inode = inode};
        pm_ledger_note_code(ledger, &code);
    };
    auto allocate = [&](uint64_t address, const Words &words) {
        apply(
            {.kind = PM_MESSAGE_COPY, .event = PM_AGENT_NATIVE_MEMORY, .weight = 1, .id = address},
            words);
    };
    load(0x10000, 1);
    load(0x20000, 2);
    allocate(16, {0, 0, 0x11800, 0x20800, 0x10800, 0x30800});
    load(0x11000, 3);
    load(0x20000, 2);
    load(0x30000, 4); // the agent tells of a library a little late
    allocate(32, {0, 0, 0x11800});
    load(0x11000, 3);

    GQueue samples = G_QUEUE_INIT;
    pm_ledger_report(ledger, &samples);
    std::vector<Words> stacks;
    for (GList *link = samples.head; link != nullptr; link = link->next) {
        const auto *sample = static_cast<pm_message *>(link->data);
        stacks.emplace_back(sample->header.stack_size / sizeof(uint64_t));
        memcpy(stacks.back().data(), sample->stack, sample->header.stack_size);
    }
    g_queue_clear_full(&samples, g_free);
    EXPECT_THAT(stacks, testing::ElementsAre(Words{0, 0, 0x100, 0x20800, 0x100, 0x30800},
                                             Words{0, 0, 0x11800}));
}

TEST_F(Ledger, AgreesWithATableOfPages) {
    std::mt19937 random(1);
    for (int round = 0; round < 200; round++) {
        std::map<uint64_t, uint64_t> owners; // a page, and the start of its mapping
        for (int step = 0; step < 20; step++) {
            uint64_t start = 1 + random() % 100;
            uint64_t length = uint64_t{1} << random() % 6;
            bool maps = random() % 2 == 0;
            native(maps ? PM_MESSAGE_COPY : PM_MESSAGE_UNMAPPED, start, 3 * length, length);
            for (uint64_t page = start; page < start + length; page++) {
                owners[page] = maps ? start : 0;
            }
        }
        Weights expected;
        for (auto [page, owner] : owners) {
            if (owner != 0) {
                expected[owner] += 3;
            }
        }
        ASSERT_EQ(report(), expected) << "round " << round;
    }
}

TEST_F(Ledger, KeepsTheTotalsWhenItIsFull) {
    g_random_set_seed(1);
    const uint64_t count = 200000;
    const uint64_t huge = uint64_t{1} << 40;
    native(PM_MESSAGE_COPY, 1, huge);
    for (uint64_t i = 1; i <= count; i++) {
        native(PM_MESSAGE_COPY, i << 12, 4096, i % 2 * 4096);
    }
    Weights weights = report();
    EXPECT_LT(weights.size(), kLimit / sizeof(pm_event_message));
    EXPECT_EQ(weights[1], huge);
    weights.erase(1);
    double total = 0;
    for (auto [id, weight] : weights) {
        total += static_cast<double>(weight);
    }
    EXPECT_NEAR(total / (count * 4096), 1, 0.05);
}

} // namespace
