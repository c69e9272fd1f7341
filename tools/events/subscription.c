#include "events/subscription.h"

#include "base/error.h"
#include "events/kinds.h"
#include "events/ledger.h"
#include "events/ring.h"
#include "events/viewpoint.h"
#include "host/maps.h"
#include "host/system.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    QUEUE_LIMIT =
        128 << 20, // bytes. Beyond them the ring fills up, and the agent counts its losses
    LEDGER_LIMIT = 64 << 20,
    MAX_LINK_MESSAGES = 16,
    BUSY_BYTES = 64 << 10,
};

struct pm_subscription {
    const pm_events_settings *settings;
    pm_agent_link *link; // null once it is closed
    pid_t pid;
    bool ready, busy;
    pm_viewpoint *viewpoint;

    pm_ring_reader ring; // `shared` is null until the memory has come
    size_t mapped_size;
    pm_event_ring seen; // the counts and lacks that have been passed on

    GQueue messages; // in time order
    size_t message_bytes;
    uint64_t latest;

    pm_ledger *ledger;         // null once the last report has been made
    uint64_t unreliable_until; // releases of the memory from before this time may have been lost
    GQueue reported;           // samples from the ledger, which go first
};

pm_subscription *pm_subscription_new(pm_agent_link *link, const pm_events_settings *settings) {
    pm_subscription *subscription = g_new0(pm_subscription, 1);
    subscription->settings = settings;
    subscription->link = link;
    subscription->pid = link->pid;
    subscription->viewpoint = pm_viewpoint_new(link->pid);
    subscription->ledger = pm_ledger_new(LEDGER_LIMIT);
    return subscription;
}

void pm_subscription_free(pm_subscription *subscription) {
    if (subscription == NULL) {
        return;
    }
    pm_agent_link_free(subscription->link);
    if (subscription->ring.shared != NULL) {
        munmap(subscription->ring.shared, subscription->mapped_size);
    }
    pm_viewpoint_free(subscription->viewpoint);
    pm_ledger_free(subscription->ledger);
    g_queue_clear_full(&subscription->messages, g_free);
    g_queue_clear_full(&subscription->reported, g_free);
    g_free(subscription);
}

pid_t pm_subscription_pid(const pm_subscription *subscription) {
    return subscription->pid;
}

int pm_subscription_socket(const pm_subscription *subscription) {
    return subscription->link != NULL ? subscription->link->socket : -1;
}

bool pm_subscription_is_ready(const pm_subscription *subscription) {
    return subscription->ready;
}

bool pm_subscription_is_busy(const pm_subscription *subscription) {
    return subscription->link != NULL && subscription->busy;
}

void pm_subscription_stop(const pm_subscription *subscription) {
    if (subscription->link != NULL) {
        pm_agent_link_stop(subscription->link);
    }
}

void pm_subscription_abandon(pm_subscription *subscription) {
    g_clear_pointer(&subscription->link, pm_agent_link_free);
}

// Pages count against the cgroup that first touches them, which should not be the JVM's.
static bool map_ring(pm_subscription *subscription, GError **error) {
    struct stat status;
    if (fstat(subscription->link->memory, &status) != 0 ||
        status.st_size < PM_EVENT_RING_OFFSET + PM_EVENT_RING_SMALL_SIZE ||
        status.st_size > PM_EVENT_RING_OFFSET + PM_EVENT_RING_SIZE) {
        return pm_fail(error, "the agent in JVM %d has sent memory of the wrong size",
                       subscription->pid);
    }
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE, subscription->link->memory, 0);
    if (memory == MAP_FAILED) {
        return pm_fail_errno(error, "cannot map the events of JVM %d", subscription->pid);
    }
    subscription->mapped_size = (size_t)status.st_size;
    subscription->ring = pm_ring_reader_of(memory, subscription->mapped_size);
    return true;
}

static uint64_t load(const uint64_t *field) {
    return __atomic_load_n(field, __ATOMIC_ACQUIRE);
}

static bool check_lacks(pm_subscription *subscription, pm_events_news *news, GError **error) {
    const pm_events_settings *settings = subscription->settings;
    unsigned lacks = (uint8_t)load(&subscription->ring.shared->lacks) & ~subscription->seen.lacks;
    subscription->seen.lacks |= lacks;
    for (; lacks != 0; lacks &= lacks - 1) {
        pm_event_lack lack = lacks & -lacks;
        g_autofree char *sentence = pm_event_lack_explain(lack, subscription->pid);
        if ((pm_event_lack_rules_out(lack) & settings->events & ~settings->optional) != 0) {
            return pm_fail(error, "%s", sentence);
        }
        g_ptr_array_add(news->notes, g_steal_pointer(&sentence));
    }
    return true;
}

static void check_losses(pm_subscription *subscription, pm_events_news *news) {
    uint64_t samples = load(&subscription->ring.shared->lost_samples);
    if (samples > subscription->seen.lost_samples) {
        news->lost += samples - subscription->seen.lost_samples;
        subscription->seen.lost_samples = samples;
    }
    uint64_t releases = load(&subscription->ring.shared->lost_releases);
    if (releases != subscription->seen.lost_releases) {
        subscription->seen.lost_releases = releases;
        subscription->unreliable_until = pm_system_now();
        pm_ledger_clear(subscription->ledger);
        g_ptr_array_add(news->notes,
                        g_strdup_printf("perfmap fell behind JVM %d and missed some frees, so live "
                                        "and native-memory leave out what was allocated until then",
                                        subscription->pid));
    }
}

// Threads take the time before they take their place in the ring, whose order is the true one.
static bool drain(pm_subscription *subscription, GError **error) {
    GQueue fresh = G_QUEUE_INIT;
    uint64_t start = subscription->ring.tail;
    bool intact = pm_ring_reader_drain(&subscription->ring, &fresh);
    subscription->busy = subscription->ring.tail - start > BUSY_BYTES;
    uint64_t now = pm_system_now();
    pm_viewpoint_expire(subscription->viewpoint);
    for (GList *link = NULL; (link = g_queue_pop_head_link(&fresh)) != NULL;) {
        pm_message *message = link->data;
        pm_event_message *header = &message->header;
        uint64_t time = header->time - (uint64_t)pm_viewpoint_clock_shift(subscription->viewpoint);
        header->time = subscription->latest = MAX(subscription->latest, MIN(time, now));
        message->tid = pm_viewpoint_thread(subscription->viewpoint, (pid_t)header->tid);
        subscription->message_bytes += header->size;
        g_queue_push_tail_link(&subscription->messages, link);
    }
    return intact || pm_fail(error, "the events of JVM %d are damaged", subscription->pid);
}

// Returns whether the agent's end is still open.
static bool receive(pm_agent_link *link) {
    struct pollfd waiting = {.fd = link->socket, .events = POLLIN};
    for (int i = 0; i < MAX_LINK_MESSAGES && poll(&waiting, 1, 0) > 0; i++) {
        if (!pm_agent_link_receive(link)) {
            return false;
        }
    }
    return true;
}

static bool take_in(pm_subscription *subscription, bool open, pm_events_news *news,
                    GError **error) {
    const pm_agent_link *link = subscription->link;
    if (link->failure != NULL) {
        return pm_fail(error, "JVM %d cannot give events: %s", subscription->pid, link->failure);
    }
    if (link->memory < 0) {
        return true;
    }
    if (subscription->ring.shared == NULL && !map_ring(subscription, error)) {
        return false;
    }
    subscription->ready = link->ready;
    if (!open && link->detached) {
        g_ptr_array_add(news->notes,
                        g_strdup_printf("the agent of JVM %d was detached, which ended "
                                        "its events early",
                                        subscription->pid));
    }
    if ((!open || subscription->message_bytes < QUEUE_LIMIT) && !drain(subscription, error)) {
        return false;
    }
    check_losses(subscription, news);
    return check_lacks(subscription, news, error);
}

bool pm_subscription_pump(pm_subscription *subscription, pm_events_news *news, GError **error) {
    if (subscription->link == NULL) {
        return true;
    }
    bool open = receive(subscription->link);
    bool healthy = take_in(subscription, open, news, error);
    if (!open || !healthy) {
        pm_subscription_abandon(subscription);
    }
    return healthy;
}

static void check_collections(pm_subscription *subscription, bool has_objects,
                              pm_events_news *news) {
    const uint64_t no_sampling = PM_LACKS_HEAP_SAMPLING | PM_LACKS_HEAP_SAMPLER;
    if (!subscription->ready || (subscription->settings->events & PM_AGENT_LIVE) == 0 ||
        (subscription->seen.lacks & no_sampling) != 0) {
        return;
    }
    uint64_t collections = load(&subscription->ring.shared->collections);
    if (collections == subscription->seen.collections && !has_objects) {
        g_ptr_array_add(news->notes,
                        g_strdup_printf("no garbage collection followed the sampled allocations of "
                                        "JVM %d, and live forces none, so it shows nothing: record "
                                        "for longer, or run 'jcmd %d GC.run' meanwhile",
                                        subscription->pid, subscription->pid));
    }
    subscription->seen.collections = collections;
}

// A sample keeps the time of its allocation, even from an earlier interval: its frames and its
// traced call are those of that time.
static void report(pm_subscription *subscription, pm_events_news *news) {
    pm_ledger_report(subscription->ledger, &subscription->reported);
    bool has_objects = false;
    for (GList *link = subscription->reported.head; link != NULL; link = link->next) {
        has_objects |= ((const pm_message *)link->data)->header.event == PM_AGENT_LIVE;
    }
    check_collections(subscription, has_objects, news);
}

void pm_subscription_end_interval(pm_subscription *subscription, uint64_t time,
                                  pm_events_news *news) {
    if (subscription->ledger == NULL || subscription->ring.shared == NULL) {
        return;
    }
    report(subscription, news);
    __atomic_store_n(&subscription->ring.shared->reported_until,
                     time + (uint64_t)pm_viewpoint_clock_shift(subscription->viewpoint),
                     __ATOMIC_RELEASE);
}

static pm_message *pop_message(pm_subscription *subscription) {
    pm_message *message = g_queue_pop_head(&subscription->messages);
    subscription->message_bytes -= message->header.size;
    return message;
}

uint64_t pm_subscription_next_time(pm_subscription *subscription, uint64_t horizon,
                                   pm_events_news *news) {
    const pm_message *first = NULL;
    while (subscription->reported.length == 0 &&
           (first = g_queue_peek_head(&subscription->messages)) != NULL) {
        if (first->header.time > horizon) {
            return UINT64_MAX;
        }
        bool wanted = (first->header.event & subscription->settings->events) != 0;
        if (wanted && !pm_ledger_wants(first)) {
            return first->header.time;
        }
        if (wanted && first->header.time > subscription->unreliable_until) {
            pm_ledger_apply(subscription->ledger, pop_message(subscription));
        } else {
            g_free(pop_message(subscription));
        }
    }
    if (subscription->link == NULL && subscription->messages.length == 0 &&
        subscription->ledger != NULL) {
        report(subscription, news);
        g_clear_pointer(&subscription->ledger, pm_ledger_free);
    }
    first = g_queue_peek_head(&subscription->reported);
    return first != NULL ? first->header.time : UINT64_MAX;
}

static void note_code(pm_subscription *subscription, const char *line) {
    g_autoptr(GArray) mappings = pm_maps_parse(line, "/");
    if (mappings->len > 0) {
        pm_ledger_note_code(subscription->ledger, &g_array_index(mappings, pm_mapping, 0));
    }
}

pm_message *pm_subscription_take(pm_subscription *subscription) {
    if (subscription->reported.length > 0) {
        return g_queue_pop_head(&subscription->reported);
    }
    pm_message *message = pop_message(subscription);
    if (message->header.kind == PM_MESSAGE_CODE) {
        note_code(subscription, message->type);
    }
    return message;
}

bool pm_subscription_is_exhausted(const pm_subscription *subscription) {
    return subscription->ledger == NULL && subscription->reported.length == 0;
}
