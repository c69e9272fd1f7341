// One thread turns profiles into compressed requests, which are far smaller, and another posts
// those in order. So a collector that is down costs only the memory of the requests.
#include "output/push.h"

#include "output/otlp.h"
#include "output/otlp_client.h"

#include <signal.h>

#define MAX_PROFILES 8
#define MAX_QUEUED_BYTES ((size_t)32 << 20)
#define MAX_MESSAGES 16
#define FIRST_BACKOFF (250 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_BACKOFF (30 * G_TIME_SPAN_SECOND)

// By default Pyroscope refuses more than 16,000 samples or 4 MiB. The size is an estimate.
static const pm_otlp_limits request_limits = {.samples = 16000, .bytes = (size_t)3 << 20};

// The requests of one profile.
typedef struct {
    const pm_otlp_client *client;
    GPtrArray *bodies; // GBytes
    size_t size;
} batch;

struct pm_push {
    pm_otlp_client *client;
    GThread *encoder, *sender;

    GMutex lock; // of all that follows
    GCond changed;
    GQueue profiles, batches;
    size_t queued_bytes;
    uint64_t added;
    pm_push_totals totals;
    bool finishing, stopped;
    GQueue messages;
    char *problem; // the last that was told, while it lasts
    bool overflows;
};

static void free_batch(void *data) {
    g_ptr_array_unref(((batch *)data)->bodies);
    g_free(data);
}

// Takes the message.
static void tell(pm_push *self, char *message) {
    g_queue_push_tail(&self->messages, message);
    if (self->messages.length > MAX_MESSAGES) {
        g_free(g_queue_pop_head(&self->messages));
    }
}

static void count_overflow(pm_push *self) {
    self->totals.dropped++;
    if (!self->overflows) {
        tell(self, g_strdup_printf("the queue for %s is full, so the oldest profiles are dropped",
                                   pm_otlp_client_name(self->client)));
    }
    self->overflows = true;
}

// Signals are for the thread that samples.
static void block_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

// Null once the push has stopped.
static void *wait_for_item(pm_push *self, GQueue *queue) {
    while (!self->stopped && g_queue_is_empty(queue)) {
        g_cond_wait(&self->changed, &self->lock);
    }
    return self->stopped ? NULL : g_queue_pop_head(queue);
}

static void add_request(GBytes *request, void *data) {
    batch *into = data;
    GBytes *body = pm_otlp_client_body(into->client, request);
    g_ptr_array_add(into->bodies, body);
    into->size += g_bytes_get_size(body);
}

// Takes the profile.
static batch *encode(const pm_otlp_client *client, pm_profile *profile) {
    batch made = {client, g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref), 0};
    pm_otlp_encode(&(pm_report){.profile = profile}, request_limits, add_request, &made);
    pm_profile_free(profile);
    return g_memdup2(&made, sizeof made);
}

static void enqueue(pm_push *self, batch *made) {
    g_queue_push_tail(&self->batches, made);
    self->queued_bytes += made->size;
    while (self->queued_bytes > MAX_QUEUED_BYTES && self->batches.length > 1) {
        batch *oldest = g_queue_pop_head(&self->batches);
        self->queued_bytes -= oldest->size;
        free_batch(oldest);
        count_overflow(self);
    }
    g_cond_broadcast(&self->changed);
}

static void *encode_all(void *data) {
    pm_push *self = data;
    block_signals();
    g_mutex_lock(&self->lock);
    for (pm_profile *profile = NULL; (profile = wait_for_item(self, &self->profiles));) {
        g_mutex_unlock(&self->lock);
        batch *made = encode(self->client, profile);
        g_mutex_lock(&self->lock);
        enqueue(self, made);
    }
    g_mutex_unlock(&self->lock);
    return NULL;
}

// Takes the result's problem.
static void note_result(pm_push *self, pm_post_result result) {
    const char *name = pm_otlp_client_name(self->client);
    if (result.problem == NULL && self->problem != NULL) {
        tell(self, g_strdup_printf("%s accepts profiles again", name));
    } else if (g_strcmp0(result.problem, self->problem) != 0 && !self->stopped) {
        bool again = result.outcome == PM_POST_TRY_AGAIN;
        tell(self, g_strdup_printf("cannot push to %s: %s; %s", name, result.problem,
                                   again ? "trying again" : "the profile is dropped"));
    }
    g_free(self->problem);
    self->problem = result.problem;
}

// The end of a recording cuts our own pause short, but not one that the collector asked for.
static void pause_for(pm_push *self, int64_t backoff, int64_t retry_after) {
    int64_t now = g_get_monotonic_time();
    int64_t jittered = (int64_t)((double)backoff * g_random_double_range(0.5, 1));
    while (!self->stopped) {
        int64_t own = self->finishing ? MIN(jittered, G_TIME_SPAN_SECOND) : jittered;
        if (!g_cond_wait_until(&self->changed, &self->lock, now + MAX(own, retry_after))) {
            return;
        }
    }
}

static bool deliver(pm_push *self, GBytes *body) {
    for (int64_t backoff = FIRST_BACKOFF; !self->stopped;
         backoff = MIN(2 * backoff, LONGEST_BACKOFF)) {
        g_mutex_unlock(&self->lock);
        pm_post_result result = pm_otlp_client_post(self->client, body);
        g_mutex_lock(&self->lock);
        note_result(self, result);
        if (result.outcome != PM_POST_TRY_AGAIN) {
            return result.outcome == PM_POST_ACCEPTED;
        }
        pause_for(self, backoff, result.retry_after);
    }
    return false;
}

static void *send_all(void *data) {
    pm_push *self = data;
    block_signals();
    g_mutex_lock(&self->lock);
    for (batch *next = NULL; (next = wait_for_item(self, &self->batches));) {
        self->queued_bytes -= next->size;
        guint delivered = 0;
        for (guint i = 0; i < next->bodies->len; i++) {
            delivered += deliver(self, g_ptr_array_index(next->bodies, i));
        }
        if (delivered == next->bodies->len) {
            self->totals.sent++;
        } else {
            self->totals.dropped++;
        }
        self->overflows = self->overflows && !g_queue_is_empty(&self->batches);
        free_batch(next);
        g_cond_broadcast(&self->changed);
    }
    g_mutex_unlock(&self->lock);
    return NULL;
}

pm_push *pm_push_new(const char *url, GError **error) {
    pm_otlp_client *client = pm_otlp_client_new(url, error);
    if (client == NULL) {
        return NULL;
    }
    pm_push *push = g_new0(pm_push, 1);
    push->client = client;
    g_mutex_init(&push->lock);
    g_cond_init(&push->changed);
    push->encoder = g_thread_new("push-encode", encode_all, push);
    push->sender = g_thread_new("push-send", send_all, push);
    return push;
}

static void stop(pm_push *self) {
    if (self->sender == NULL) {
        return;
    }
    g_mutex_lock(&self->lock);
    self->stopped = true;
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
    pm_otlp_client_cancel(self->client);
    g_thread_join(g_steal_pointer(&self->encoder));
    g_thread_join(g_steal_pointer(&self->sender));
}

void pm_push_free(pm_push *push) {
    if (push == NULL) {
        return;
    }
    stop(push);
    g_queue_clear_full(&push->profiles, (GDestroyNotify)pm_profile_free);
    g_queue_clear_full(&push->batches, free_batch);
    g_queue_clear_full(&push->messages, g_free);
    g_free(push->problem);
    g_cond_clear(&push->changed);
    g_mutex_clear(&push->lock);
    pm_otlp_client_free(push->client);
    g_free(push);
}

void pm_push_add(pm_push *push, pm_profile *profile) {
    g_mutex_lock(&push->lock);
    push->added++;
    g_queue_push_tail(&push->profiles, profile);
    if (push->profiles.length > MAX_PROFILES) {
        pm_profile_free(g_queue_pop_head(&push->profiles));
        count_overflow(push);
    }
    g_cond_broadcast(&push->changed);
    g_mutex_unlock(&push->lock);
}

char *pm_push_next_message(pm_push *push) {
    g_mutex_lock(&push->lock);
    char *message = g_queue_pop_head(&push->messages);
    g_mutex_unlock(&push->lock);
    return message;
}

pm_push_totals pm_push_finish(pm_push *push) {
    int64_t deadline = g_get_monotonic_time() + pm_otlp_client_timeout(push->client);
    g_mutex_lock(&push->lock);
    push->finishing = true;
    g_cond_broadcast(&push->changed);
    bool has_time = true;
    while (has_time && push->totals.sent + push->totals.dropped < push->added) {
        has_time = g_cond_wait_until(&push->changed, &push->lock, deadline);
    }
    g_mutex_unlock(&push->lock);
    stop(push);
    return (pm_push_totals){push->totals.sent, push->added - push->totals.sent};
}
