#include "channels.h"

#include "now.h"
#include "tool.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CLOSING_PAUSE_MICROSECONDS = 1000,
    // Pressure is counted in sixteenths of a ring, and starts at a quarter.
    PRESSURE_STEPS = 16,
    CALM_STEPS = 4,
};

struct pm_channel {
    atomic_uint events; // 0 when closed. The rest may be used between enter and leave.
    atomic_uint users;
    pm_event_ring *ring;
    uint64_t size; // of the messages' part
    int memory;
};

static pm_channel channels[PM_MAX_CHANNELS];

static uint64_t load(const uint64_t *field) {
    return __atomic_load_n(field, __ATOMIC_ACQUIRE);
}

pm_channel *pm_channel_open(unsigned events) {
    pm_channel *channel = channels;
    while (channel->ring != NULL) {
        if (++channel == channels + PM_MAX_CHANNELS) {
            errno = EBUSY;
            return NULL;
        }
    }
    channel->size =
        (events & PM_AGENT_NATIVE_MEMORY) != 0 ? PM_EVENT_RING_SIZE : PM_EVENT_RING_SMALL_SIZE;
    void *memory = NULL;
    channel->memory =
        pm_tool_make_memory("perfmap-events", PM_EVENT_RING_OFFSET + channel->size, &memory);
    if (channel->memory < 0) {
        return NULL;
    }
    channel->ring = memory;
    channel->events = events;
    return channel;
}

int pm_channel_memory(const pm_channel *channel) {
    return channel->memory;
}

void pm_channel_close(pm_channel *channel) {
    if (channel == NULL) {
        return;
    }
    channel->events = 0;
    while (channel->users != 0) {
        usleep(CLOSING_PAUSE_MICROSECONDS);
    }
    munmap(channel->ring, PM_EVENT_RING_OFFSET + channel->size);
    close(channel->memory);
    channel->ring = NULL;
}

static bool enter(pm_channel *channel, unsigned events) {
    if ((channel->events & events) == 0) {
        return false;
    }
    channel->users++;
    if ((channel->events & events) != 0) {
        return true;
    }
    channel->users--;
    return false;
}

// Leaves `channel`, and enters the next one that wants any of `events`. Null starts and ends.
static pm_channel *next_channel(pm_channel *channel, unsigned events) {
    if (channel != NULL) {
        channel->users--;
    }
    for (pm_channel *next = channel != NULL ? channel + 1 : channels;
         next < channels + PM_MAX_CHANNELS; next++) {
        if (enter(next, events)) {
            return next;
        }
    }
    return NULL;
}

// The body must run to its end.
#define FOR_EACH_CHANNEL(channel, events)                                                          \
    for (pm_channel * (channel) = NULL; ((channel) = next_channel(channel, events)) != NULL;)

// The tool can write to the ring, so its positions are never trusted to be aligned or in range.
static uint64_t offset_of(const pm_channel *channel, uint64_t position) {
    return position % channel->size / PM_EVENT_ALIGNMENT * PM_EVENT_ALIGNMENT;
}

static pm_event_message *message_at(const pm_channel *channel, uint64_t offset) {
    return (pm_event_message *)((uint8_t *)channel->ring + PM_EVENT_RING_OFFSET + offset);
}

// Null when the ring would then hold more than `limit` bytes.
static pm_event_message *reserve(const pm_channel *channel, uint32_t size, uint64_t limit) {
    pm_event_ring *ring = channel->ring;
    uint64_t head = load(&ring->head);
    uint64_t padding = 0;
    do {
        uint64_t left = channel->size - offset_of(channel, head);
        padding = left < size ? left : 0;
        // Negative when `head` is out of date, and then the exchange fails.
        int64_t used = (int64_t)(head + padding + size - load(&ring->tail));
        if (used > (int64_t)limit) {
            return NULL;
        }
    } while (!__atomic_compare_exchange_n(&ring->head, &head, head + padding + size, false,
                                          __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    if (padding == 0) {
        return message_at(channel, offset_of(channel, head));
    }
    pm_event_message *filler = message_at(channel, offset_of(channel, head));
    filler->kind = PM_MESSAGE_PADDING;
    __atomic_store_n(&filler->size, (uint32_t)padding, __ATOMIC_RELEASE);
    return message_at(channel, 0);
}

// The kernel does the copying, because it stops at a page that cannot be read. The C library's
// pwrite could cancel the thread.
static uint32_t copy_memory(const pm_channel *channel, const char *to,
                            const pm_message_body *body) {
    long copied = syscall(SYS_pwrite64, channel->memory, body->copy_from, (size_t)body->copy_size,
                          to - (const char *)channel->ring);
    return copied > 0 ? (uint32_t)copied : 0;
}

static const char *or_empty(const char *text) {
    return text != NULL ? text : "";
}

static void write_body(const pm_channel *channel, pm_event_message *message,
                       const pm_message_body *body) {
    char *at = stpcpy((char *)(message + 1), or_empty(body->type)) + 1;
    at = stpcpy(at, or_empty(body->virtual_name)) + 1;
    memcpy(at, body->stack, body->stack_size);
    message->stack_size = body->stack_size;
    if (body->copy_size > 0) {
        message->stack_size += copy_memory(channel, at + body->stack_size, body);
    }
}

// A lost release would show as a leak, so a quarter of the ring is kept for releases.
static void send_to(const pm_channel *channel, const pm_event_message *header,
                    const pm_message_body *body) {
    uint64_t limit = body != NULL ? channel->size / 4 * 3 : channel->size;
    pm_event_message *message = reserve(channel, header->size, limit);
    if (message == NULL) {
        __atomic_fetch_add(body != NULL ? &channel->ring->lost_samples
                                        : &channel->ring->lost_releases,
                           1, __ATOMIC_RELEASE);
        return;
    }
    size_t start = offsetof(pm_event_message, kind);
    memcpy((char *)message + start, (const char *)header + start, sizeof *header - start);
    if (body != NULL) {
        write_body(channel, message, body);
    }
    __atomic_store_n(&message->size, header->size, __ATOMIC_RELEASE);
}

void pm_channels_send(pm_event_message message, const pm_message_body *body) {
    size_t size = sizeof message;
    if (body != NULL) {
        size += strlen(or_empty(body->type)) + 1 + strlen(or_empty(body->virtual_name)) + 1 +
                body->stack_size + body->copy_size;
    }
    message.size = (size + PM_EVENT_ALIGNMENT - 1) / PM_EVENT_ALIGNMENT * PM_EVENT_ALIGNMENT;
    message.time = pm_now();
    FOR_EACH_CHANNEL(channel, message.event) {
        send_to(channel, &message, body);
    }
}

void pm_channels_count_loss(pm_agent_event event) {
    FOR_EACH_CHANNEL(channel, event) {
        __atomic_fetch_add(&channel->ring->lost_samples, 1, __ATOMIC_RELEASE);
    }
}

void pm_channels_report_lack(unsigned events, pm_event_lack lack) {
    FOR_EACH_CHANNEL(channel, events) {
        __atomic_fetch_or(&channel->ring->lacks, lack, __ATOMIC_RELEASE);
    }
}

void pm_channels_report_collection(void) {
    FOR_EACH_CHANNEL(channel, PM_AGENT_LIVE) {
        __atomic_fetch_add(&channel->ring->collections, 1, __ATOMIC_RELEASE);
    }
}

unsigned pm_channels_pressure(unsigned events) {
    uint64_t steps = 0;
    FOR_EACH_CHANNEL(channel, events) {
        uint64_t tail = load(&channel->ring->tail);
        uint64_t used = (load(&channel->ring->head) - tail) / (channel->size / PRESSURE_STEPS);
        steps = used > steps && used <= PRESSURE_STEPS ? used : steps;
    }
    return steps > CALM_STEPS ? (unsigned)steps - CALM_STEPS : 0;
}

uint64_t pm_channels_reported_until(pm_agent_event event) {
    uint64_t earliest = UINT64_MAX;
    FOR_EACH_CHANNEL(channel, event) {
        uint64_t time = load(&channel->ring->reported_until);
        earliest = time < earliest ? time : earliest;
    }
    return earliest != UINT64_MAX ? earliest : 0;
}
