#include "events/events.h"

#include "base/error.h"
#include "events/kinds.h"
#include "events/subscription.h"
#include "host/maps.h"

#include <poll.h>
#include <unistd.h>

enum {
    PUMP_MILLISECONDS = 50,
    BUSY_PUMP_MILLISECONDS = 10,
    START_MILLISECONDS = 30000,
    STOP_MILLISECONDS = 5000,
    MICROSECONDS_PER_MILLISECOND = 1000,
};

struct pm_events {
    pm_record_source source;
    pm_events_settings settings;
    GBytes *request;
    uint32_t indices[PM_AGENT_EVENT_COUNT]; // in the recording, by the event's bit
    pm_message_decoder *decoder;
    pm_message *current; // of the last record
    GArray *mappings;    // likewise; or null
    bool gives_mappings;
    GThread *pump;

    GMutex lock; // guards the rest
    GCond pumped;
    GPtrArray *subscriptions;
    int listener;   // or -1
    GQueue started; // pm_process
    pm_events_news news;
    GError *failure;
    bool stopped, freeing;
};

static bool all_are_optional(const pm_events *events) {
    return (events->settings.events & ~events->settings.optional) == 0;
}

static void accept_jvms(pm_events *events) {
    pm_agent_link *link = NULL;
    while (events->listener >= 0 &&
           (link = pm_agent_link_accept(events->listener, events->request)) != NULL) {
        pm_process *process = pm_process_open(link->pid, NULL);
        if (process != NULL) {
            g_queue_push_tail(&events->started, process);
        }
        g_ptr_array_add(events->subscriptions, pm_subscription_new(link, &events->settings));
    }
}

// What goes wrong with one JVM after its start does not spoil the recording of the rest.
static void pump_subscription(pm_events *events, pm_subscription *subscription) {
    g_autoptr(GError) error = NULL;
    bool was_ready = pm_subscription_is_ready(subscription);
    if (pm_subscription_pump(subscription, &events->news, &error)) {
        return;
    }
    if (was_ready || all_are_optional(events) || events->failure != NULL) {
        g_ptr_array_add(events->news.notes, g_strdup(error->message));
    } else {
        events->failure = g_steal_pointer(&error);
    }
}

static void *run_pump(void *data) {
    pm_events *events = data;
    g_mutex_lock(&events->lock);
    while (!events->freeing) {
        accept_jvms(events);
        bool busy = false;
        for (guint i = 0; i < events->subscriptions->len; i++) {
            pm_subscription *subscription = g_ptr_array_index(events->subscriptions, i);
            pump_subscription(events, subscription);
            busy |= pm_subscription_is_busy(subscription);
        }
        g_cond_broadcast(&events->pumped);
        struct pollfd listener = {.fd = events->listener, .events = POLLIN};
        g_mutex_unlock(&events->lock);
        poll(&listener, 1, busy ? BUSY_PUMP_MILLISECONDS : PUMP_MILLISECONDS);
        g_mutex_lock(&events->lock);
    }
    g_mutex_unlock(&events->lock);
    return NULL;
}

// The subscription with the earliest sample up to `horizon`, or null. Drops those that are
// exhausted.
static pm_subscription *find_earliest(pm_events *events, uint64_t horizon) {
    pm_subscription *earliest = NULL;
    uint64_t earliest_time = UINT64_MAX;
    for (guint i = events->subscriptions->len; i-- > 0;) {
        pm_subscription *subscription = g_ptr_array_index(events->subscriptions, i);
        uint64_t time = pm_subscription_next_time(subscription, horizon, &events->news);
        if (time < earliest_time) {
            earliest = subscription;
            earliest_time = time;
        } else if (pm_subscription_is_exhausted(subscription)) {
            g_ptr_array_remove_index_fast(events->subscriptions, i);
        }
    }
    return earliest;
}

// Returns whether the current message makes a record.
static bool make_record(pm_events *events, pid_t pid, pm_record *record) {
    const pm_message *message = events->current;
    *record = (pm_record){
        .pid = (uint32_t)pid, .tid = (uint32_t)message->tid, .time = message->header.time};
    if (pm_message_is_sample(message)) {
        record->kind = PM_RECORD_SAMPLE;
        record->sample = pm_message_decode(events->decoder, message);
        record->sample.event = events->indices[g_bit_nth_lsf(message->header.event, -1)];
        return true;
    }
    g_clear_pointer(&events->mappings, g_array_unref);
    events->mappings = pm_maps_parse(message->type, "/");
    if (!events->gives_mappings || events->mappings->len == 0) {
        return false;
    }
    record->kind = PM_RECORD_MAPPING;
    record->mapping = g_array_index(events->mappings, pm_mapping, 0);
    return true;
}

static pm_read_status next_record(pm_record_source *source, uint64_t horizon, pm_record *record,
                                  GError **error) {
    pm_events *events = (pm_events *)source;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    source->recording->lost += events->news.lost;
    events->news.lost = 0;
    if (events->failure != NULL) {
        g_propagate_error(error, g_error_copy(events->failure));
        return PM_READ_ERROR;
    }
    pm_subscription *subscription = NULL;
    while ((subscription = find_earliest(events, horizon)) != NULL) {
        g_free(events->current);
        events->current = pm_subscription_take(subscription);
        if (make_record(events, pm_subscription_pid(subscription), record)) {
            return PM_READ_RECORD;
        }
    }
    return events->stopped && events->subscriptions->len == 0 ? PM_READ_END : PM_READ_AGAIN;
}

static void close_listener(pm_events *events) {
    if (events->listener >= 0) {
        close(events->listener);
        events->listener = -1;
    }
}

static void free_source(pm_record_source *source) {
    pm_events *events = (pm_events *)source;
    g_mutex_lock(&events->lock);
    events->freeing = true;
    g_mutex_unlock(&events->lock);
    g_thread_join(events->pump);
    close_listener(events);
    g_ptr_array_unref(events->subscriptions);
    g_queue_clear_full(&events->started, (GDestroyNotify)pm_process_free);
    g_ptr_array_unref(events->news.notes);
    g_clear_error(&events->failure);
    g_free(events->current);
    g_clear_pointer(&events->mappings, g_array_unref);
    pm_message_decoder_free(events->decoder);
    g_bytes_unref(events->request);
    g_cond_clear(&events->pumped);
    g_mutex_clear(&events->lock);
    g_free(events);
}

pm_events *pm_events_new(pm_recording *recording, const pm_events_settings *settings) {
    pm_events *events = g_new0(pm_events, 1);
    events->source = (pm_record_source){recording, next_record, free_source};
    events->settings = *settings;
    events->gives_mappings = recording->events->len == 0;
    pm_events_request request = {PM_EVENTS_VERSION, settings->events, settings->interval};
    events->request = g_bytes_new(&request, sizeof request);
    for (unsigned bit = 0; bit < PM_AGENT_EVENT_COUNT; bit++) {
        if ((settings->events & 1U << bit) != 0) {
            events->indices[bit] = pm_agent_event_register(1U << bit, &request, recording);
        }
    }
    events->decoder = pm_message_decoder_new();
    g_mutex_init(&events->lock);
    g_cond_init(&events->pumped);
    events->subscriptions = g_ptr_array_new_with_free_func((GDestroyNotify)pm_subscription_free);
    events->listener = -1;
    events->news.notes = g_ptr_array_new_with_free_func(g_free);
    events->pump = g_thread_new("events", run_pump, events);
    return events;
}

pm_record_source *pm_events_source(pm_events *events) {
    return &events->source;
}

static int64_t deadline_after(int milliseconds) {
    return g_get_monotonic_time() + (int64_t)milliseconds * MICROSECONDS_PER_MILLISECOND;
}

static bool await_start(pm_events *events, pm_subscription *subscription, GError **error) {
    int64_t deadline = deadline_after(START_MILLISECONDS);
    while (!pm_subscription_is_ready(subscription)) {
        struct pollfd answer = {.fd = pm_subscription_socket(subscription), .events = POLLIN};
        if (answer.fd < 0 || g_get_monotonic_time() > deadline) {
            return pm_fail(error, "the agent in JVM %d did not start its events",
                           pm_subscription_pid(subscription));
        }
        poll(&answer, 1, PUMP_MILLISECONDS);
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
        if (!pm_subscription_pump(subscription, &events->news, error)) {
            return false;
        }
    }
    return true;
}

bool pm_events_attach(pm_events *events, pm_process *process, GError **error) {
    g_autoptr(GError) failure = NULL;
    pm_agent_link *link =
        pm_agent_link_attach(process, PM_OPTION_EVENTS_SOCKET, events->request, &failure);
    g_autoptr(pm_subscription) subscription =
        link != NULL ? pm_subscription_new(link, &events->settings) : NULL;
    bool started = subscription != NULL && await_start(events, subscription, &failure);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    if (started && !events->stopped) {
        g_ptr_array_add(events->subscriptions, g_steal_pointer(&subscription));
    } else if (!started && all_are_optional(events)) {
        g_ptr_array_add(events->news.notes,
                        g_strdup_printf("the agent's events, such as the waits of virtual threads, "
                                        "are missing: %s",
                                        failure->message));
    } else if (!started) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return true;
}

char *pm_events_listen(pm_events *events, GError **error) {
    g_autofree char *option = NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    events->listener = pm_agent_link_listen(PM_OPTION_EVENTS_SOCKET, &option, error);
    return events->listener >= 0 ? g_steal_pointer(&option) : NULL;
}

pm_process *pm_events_take_started(pm_events *events) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    return g_queue_pop_head(&events->started);
}

void pm_events_end_interval(pm_events *events, uint64_t time) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    for (guint i = 0; i < events->subscriptions->len; i++) {
        pm_subscription_end_interval(g_ptr_array_index(events->subscriptions, i), time,
                                     &events->news);
    }
}

static bool any_is_open(const pm_events *events) {
    for (guint i = 0; i < events->subscriptions->len; i++) {
        if (pm_subscription_socket(g_ptr_array_index(events->subscriptions, i)) >= 0) {
            return true;
        }
    }
    return false;
}

void pm_events_stop(pm_events *events) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    close_listener(events);
    for (guint i = 0; i < events->subscriptions->len; i++) {
        pm_subscription_stop(g_ptr_array_index(events->subscriptions, i));
    }
    int64_t deadline = deadline_after(STOP_MILLISECONDS);
    while (any_is_open(events) && g_get_monotonic_time() < deadline) {
        g_cond_wait_until(&events->pumped, &events->lock, deadline);
    }
    for (guint i = 0; i < events->subscriptions->len; i++) {
        pm_subscription_abandon(g_ptr_array_index(events->subscriptions, i));
    }
    events->stopped = true;
}

GStrv pm_events_take_notes(pm_events *events) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    g_ptr_array_add(events->news.notes, NULL);
    return (GStrv)g_ptr_array_steal(events->news.notes, NULL);
}
