// The agent's writers and the tool's reader on one ring, and the sampling that feeds it.
#include "events/ring.h"
#include "support/support.h"
#include "unit/events/agent_side.h"

#include <atomic>
#include <sys/mman.h>
#include <thread>

namespace {

constexpr size_t kMemorySize = PM_EVENT_RING_OFFSET + PM_EVENT_RING_SMALL_SIZE;

class Ring : public testing::Test {
  protected:
    ~Ring() override {
        g_queue_clear_full(&messages, g_free);
        pm_message_decoder_free(decoder);
        munmap(memory, kMemorySize);
        pm_channel_close(channel);
    }

    static void send_sample(uint32_t tid, uint64_t id, size_t depth, const char *type = "[B") {
        std::vector<pm_event_call> calls(depth + 1, {id, 7});
        pm_message_body body = {type, "worker", calls.data(),
                                static_cast<uint32_t>(depth * sizeof calls[0])};
        pm_channels_send({.kind = PM_MESSAGE_CALLS, .event = PM_AGENT_LIVE, .tid = tid, .id = id},
                         &body);
    }
    pm_sample decode(guint index) {
        return pm_message_decode(decoder,
                                 static_cast<pm_message *>(g_queue_peek_nth(&messages, index)));
    }

    pm_channel *channel = pm_channel_open(PM_AGENT_LIVE | PM_AGENT_LOCK);
    void *memory = mmap(nullptr, kMemorySize, PROT_READ | PROT_WRITE, MAP_SHARED,
                        pm_channel_memory(channel), 0);
    pm_ring_reader reader = pm_ring_reader_of(memory, kMemorySize);
    pm_message_decoder *decoder = pm_message_decoder_new();
    GQueue messages = G_QUEUE_INIT;
};

TEST_F(Ring, CarriesWhatSeveralThreadsSendWholeAndInOrder) {
    const uint32_t threads = 4;
    const uint64_t each = 10000;
    std::atomic<uint32_t> running = threads;
    std::vector<std::thread> writers;
    writers.reserve(threads);
    for (uint32_t tid = 0; tid < threads; tid++) {
        writers.emplace_back([tid, &running] {
            for (uint64_t id = 1; id <= each; id++) {
                send_sample(tid, id, id % 100);
            }
            running--;
        });
    }
    std::vector<uint64_t> latest(threads);
    uint64_t received = 0;
    for (bool last = false; !last; std::this_thread::yield()) {
        last = running == 0;
        EXPECT_TRUE(pm_ring_reader_drain(&reader, &messages));
        for (; messages.length > 0; g_free(g_queue_pop_head(&messages)), received++) {
            const pm_event_message &header = static_cast<pm_message *>(messages.head->data)->header;
            pm_sample sample = decode(0);
            EXPECT_GT(header.id, std::exchange(latest.at(header.tid), header.id));
            EXPECT_EQ(sample.call_count, header.id % 100);
            EXPECT_TRUE(sample.call_count == 0 ||
                        sample.calls[sample.call_count - 1].method == header.id);
        }
    }
    for (std::thread &writer : writers) {
        writer.join();
    }
    EXPECT_EQ(received + reader.shared->lost_samples, threads * each);
}

TEST_F(Ring, KeepsRoomForReleasesAndWrapsRound) {
    for (uint64_t round = 1; round <= 3; round++) {
        while (reader.shared->lost_samples < round) {
            send_sample(1, 1, 1001);
        }
        EXPECT_GT(pm_channels_pressure(PM_AGENT_LIVE), 0U);
        pm_channels_send({.kind = PM_MESSAGE_FREED, .event = PM_AGENT_LIVE, .id = round}, nullptr);
        ASSERT_TRUE(pm_ring_reader_drain(&reader, &messages));
        EXPECT_EQ(static_cast<pm_message *>(messages.tail->data)->header.id, round);
        EXPECT_EQ(pm_channels_pressure(PM_AGENT_LIVE), 0U);
    }
    EXPECT_EQ(reader.shared->lost_releases, 0U);
}

TEST_F(Ring, NamesTheLeavesAndGivesOnlyWantedEvents) {
    send_sample(1, 1, 1, "[[Ljava/lang/String;");
    pm_message_body body = {"Lcom/shop/Till;", nullptr, "", 0};
    pm_channels_send({.kind = PM_MESSAGE_CALLS, .event = PM_AGENT_ALLOC}, &body);
    pm_channels_send(
        {.kind = PM_MESSAGE_CALLS, .event = PM_AGENT_LOCK, .flags = PM_SAMPLE_OF_CLASS_OBJECT},
        &body);
    ASSERT_TRUE(pm_ring_reader_drain(&reader, &messages));
    ASSERT_EQ(messages.length, 2U);
    EXPECT_STREQ(decode(0).labels.leaf, "new java.lang.String[][]");
    EXPECT_STREQ(decode(0).labels.virtual_name, "worker");
    EXPECT_STREQ(decode(1).labels.leaf, "lock com.shop.Till.class");
}

TEST_F(Ring, RefusesEveryMessageThatIsCutShort) {
    send_sample(1, 1, 3);
    auto *first =
        reinterpret_cast<pm_event_message *>(static_cast<char *>(memory) + PM_EVENT_RING_OFFSET);
    uint32_t whole = first->size;
    for (uint32_t size : {whole + 1, uint32_t{PM_EVENT_RING_SMALL_SIZE + 8}}) {
        first->size = size;
        EXPECT_FALSE(pm_ring_reader_drain(&reader, &messages)) << size;
    }
    for (first->size = 1; first->size < whole; first->size++) {
        EXPECT_FALSE(pm_ring_reader_drain(&reader, &messages)) << first->size;
    }
    EXPECT_TRUE(pm_ring_reader_drain(&reader, &messages));
    EXPECT_EQ(messages.length, 1U);
}

TEST(Chance, AStormIsSampledThinlyAndWithoutBias) {
    const uint64_t count = 5000000;
    for (uint64_t amount : {1000, 100000, 5000000}) {
        storm_result result = sample_storm(count, amount, 100000);
        EXPECT_NEAR(result.estimate / static_cast<double>(count * amount), 1, 0.1) << amount;
        EXPECT_LT(result.samples, 10000U) << amount;
    }
}

} // namespace
