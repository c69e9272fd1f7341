#include "events/feed.h"

#include "base/error.h"
#include "events/kinds.h"
#include "events/ledger.h"
#include "events/ring.h"
#include "events/viewpoint.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    QUEUE_LIMIT =
        128 << 20, // bytes. Beyond them the ring fills up, and the agent counts its losses
    LEDGER_LIMIT = 64 << 20,
    MAX_LINK_MESSAGES = 16,
};

struct pm_feed {
    const pm_events_settings *settings;
    pm_agent_link *link; // null once it is closed
    pid_t pid;
    bool ready;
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
    uint64_t interval_start;
};

pm_feed *pm_feed_new(pm_agent_link *link, const pm_events_settings *settings) {
    pm_feed *feed = g_new0(pm_feed, 1);
    feed->settings = settings;
    feed->link = link;
    feed->pid = link->pid;
    feed->viewpoint = pm_viewpoint_new(link->pid);
    feed->ledger = pm_ledger_new(LEDGER_LIMIT);
    return feed;
}

void pm_feed_free(pm_feed *feed) {
    if (feed == NULL) {
        return;
    }
    pm_agent_link_free(feed->link);
    if (feed->ring.shared != NULL) {
        munmap(feed->ring.shared, feed->mapped_size);
    }
    pm_viewpoint_free(feed->viewpoint);
    pm_ledger_free(feed->ledger);
    g_queue_clear_full(&feed->messages, g_free);
    g_queue_clear_full(&feed->reported, g_free);
    g_free(feed);
}

pid_t pm_feed_pid(const pm_feed *feed) {
    return feed->pid;
}

int pm_feed_socket(const pm_feed *feed) {
    return feed->link != NULL ? feed->link->socket : -1;
}

bool pm_feed_is_ready(const pm_feed *feed) {
    return feed->ready;
}

void pm_feed_stop(const pm_feed *feed) {
    if (feed->link != NULL) {
        pm_agent_link_stop(feed->link);
    }
}

void pm_feed_abandon(pm_feed *feed) {
    g_clear_pointer(&feed->link, pm_agent_link_free);
}

// Pages count against the cgroup that first touches them, which should not be the JVM's.
static bool map_ring(pm_feed *feed, GError **error) {
    struct stat status;
    if (fstat(feed->link->memory, &status) != 0 ||
        status.st_size < PM_EVENT_RING_OFFSET + PM_EVENT_RING_SMALL_SIZE ||
        status.st_size > PM_EVENT_RING_OFFSET + PM_EVENT_RING_SIZE) {
        return pm_fail(error, "the agent in JVM %d has sent memory of the wrong size", feed->pid);
    }
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE, feed->link->memory, 0);
    if (memory == MAP_FAILED) {
        return pm_fail_errno(error, "cannot map the events of JVM %d", feed->pid);
    }
    feed->mapped_size = (size_t)status.st_size;
    feed->ring = pm_ring_reader_of(memory, feed->mapped_size);
    return true;
}

static uint64_t load(const uint64_t *field) {
    return __atomic_load_n(field, __ATOMIC_ACQUIRE);
}

static bool check_lacks(pm_feed *feed, pm_feed_news *news, GError **error) {
    const pm_events_settings *settings = feed->settings;
    unsigned lacks = (uint8_t)load(&feed->ring.shared->lacks) & ~feed->seen.lacks;
    feed->seen.lacks |= lacks;
    for (; lacks != 0; lacks &= lacks - 1) {
        pm_event_lack lack = lacks & -lacks;
        char *sentence = pm_event_lack_explain(lack, feed->pid);
        if ((pm_event_lack_rules_out(lack) & settings->events & ~settings->optional) != 0) {
            g_set_error_literal(error, PM_EVENTS_UNSUPPORTED, 0, sentence);
            g_free(sentence);
            return false;
        }
        g_ptr_array_add(news->notes, sentence);
    }
    return true;
}

static void check_losses(pm_feed *feed, pm_feed_news *news) {
    uint64_t samples = load(&feed->ring.shared->lost_samples);
    if (samples > feed->seen.lost_samples) {
        news->lost += samples - feed->seen.lost_samples;
        feed->seen.lost_samples = samples;
    }
    uint64_t releases = load(&feed->ring.shared->lost_releases);
    if (releases != feed->seen.lost_releases) {
        feed->seen.lost_releases = releases;
        feed->unreliable_until = (uint64_t)g_get_monotonic_time() * 1000;
        pm_ledger_free(feed->ledger);
        feed->ledger = pm_ledger_new(LEDGER_LIMIT);
        g_ptr_array_add(news->notes,
                        g_strdup_printf("perfmap fell behind JVM %d and missed some frees, so live "
                                        "and native-memory leave out what was allocated until then",
                                        feed->pid));
    }
}

// Threads take the time before they take their place in the ring, whose order is the true one.
static bool drain(pm_feed *feed, GError **error) {
    GQueue fresh = G_QUEUE_INIT;
    bool intact = pm_ring_reader_drain(&feed->ring, &fresh);
    uint64_t now = (uint64_t)g_get_monotonic_time() * 1000;
    pm_viewpoint_expire(feed->viewpoint);
    for (GList *link = NULL; (link = g_queue_pop_head_link(&fresh)) != NULL;) {
        pm_message *message = link->data;
        pm_event_message *header = &message->header;
        uint64_t time = header->time - (uint64_t)pm_viewpoint_clock_shift(feed->viewpoint);
        header->time = feed->latest = MAX(feed->latest, MIN(time, now));
        message->tid = pm_viewpoint_thread(feed->viewpoint, (pid_t)header->tid);
        feed->message_bytes += header->size;
        g_queue_push_tail_link(&feed->messages, link);
    }
    return intact || pm_fail(error, "the events of JVM %d are damaged", feed->pid);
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

static bool take_in(pm_feed *feed, bool open, pm_feed_news *news, GError **error) {
    const pm_agent_link *link = feed->link;
    if (link->failure != NULL) {
        return pm_fail(error, "JVM %d cannot give events: %s", feed->pid, link->failure);
    }
    if (link->memory < 0) {
        return true;
    }
    if (feed->ring.shared == NULL && !map_ring(feed, error)) {
        return false;
    }
    feed->ready = link->ready;
    if (!open && link->detached) {
        g_ptr_array_add(news->notes,
                        g_strdup_printf("the agent of JVM %d was detached, which ended "
                                        "its events early",
                                        feed->pid));
    }
    if ((!open || feed->message_bytes < QUEUE_LIMIT) && !drain(feed, error)) {
        return false;
    }
    check_losses(feed, news);
    return check_lacks(feed, news, error);
}

bool pm_feed_pump(pm_feed *feed, pm_feed_news *news, GError **error) {
    if (feed->link == NULL) {
        return true;
    }
    bool open = receive(feed->link);
    bool healthy = take_in(feed, open, news, error);
    if (!open || !healthy) {
        pm_feed_abandon(feed);
    }
    return healthy;
}

static void check_collections(pm_feed *feed, bool has_objects, pm_feed_news *news) {
    const uint64_t no_sampling = PM_LACKS_HEAP_SAMPLING | PM_LACKS_HEAP_SAMPLER;
    if (!feed->ready || (feed->settings->events & PM_AGENT_LIVE) == 0 ||
        (feed->seen.lacks & no_sampling) != 0) {
        return;
    }
    uint64_t collections = load(&feed->ring.shared->collections);
    if (collections == feed->seen.collections && !has_objects) {
        g_ptr_array_add(news->notes,
                        g_strdup_printf("no garbage collection followed the sampled allocations of "
                                        "JVM %d, and live forces none, so it shows nothing: record "
                                        "for longer, or run 'jcmd %d GC.run' meanwhile",
                                        feed->pid, feed->pid));
    }
    feed->seen.collections = collections;
}

// An object may have been allocated in an earlier interval than that in which it survived.
static void report(pm_feed *feed, pm_feed_news *news) {
    pm_ledger_report(feed->ledger, &feed->reported);
    bool has_objects = false;
    for (GList *link = feed->reported.head; link != NULL; link = link->next) {
        pm_event_message *header = &((pm_message *)link->data)->header;
        header->time = MAX(header->time, feed->interval_start);
        has_objects |= header->event == PM_AGENT_LIVE;
    }
    check_collections(feed, has_objects, news);
}

void pm_feed_end_interval(pm_feed *feed, uint64_t time, pm_feed_news *news) {
    if (feed->ledger == NULL || feed->ring.shared == NULL) {
        return;
    }
    report(feed, news);
    feed->interval_start = time + 1;
    __atomic_store_n(&feed->ring.shared->reported_until,
                     time + (uint64_t)pm_viewpoint_clock_shift(feed->viewpoint), __ATOMIC_RELEASE);
}

static pm_message *pop_message(pm_feed *feed) {
    pm_message *message = g_queue_pop_head(&feed->messages);
    feed->message_bytes -= message->header.size;
    return message;
}

uint64_t pm_feed_next_time(pm_feed *feed, uint64_t horizon, pm_feed_news *news) {
    const pm_message *first = NULL;
    while (feed->reported.length == 0 && (first = g_queue_peek_head(&feed->messages)) != NULL) {
        if (first->header.time > horizon) {
            return UINT64_MAX;
        }
        bool wanted = (first->header.event & feed->settings->events) != 0;
        if (wanted && !pm_ledger_wants(first)) {
            return first->header.time;
        }
        if (wanted && first->header.time > feed->unreliable_until) {
            pm_ledger_apply(feed->ledger, pop_message(feed));
        } else {
            g_free(pop_message(feed));
        }
    }
    if (feed->link == NULL && feed->messages.length == 0 && feed->ledger != NULL) {
        report(feed, news);
        g_clear_pointer(&feed->ledger, pm_ledger_free);
    }
    first = g_queue_peek_head(&feed->reported);
    return first != NULL ? first->header.time : UINT64_MAX;
}

pm_message *pm_feed_take(pm_feed *feed) {
    return feed->reported.length > 0 ? g_queue_pop_head(&feed->reported) : pop_message(feed);
}

bool pm_feed_is_exhausted(const pm_feed *feed) {
    return feed->ledger == NULL && feed->reported.length == 0;
}
