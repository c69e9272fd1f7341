// One JVM's events, from its link to samples in the tool's terms. A feed belongs to one thread at a
// time.
#pragma once

#include "events/events.h"
#include "events/message.h"
#include "jvm/link.h"

G_BEGIN_DECLS

// Where feeds leave what is not a sample.
typedef struct {
    GPtrArray *notes; // sentences
    uint64_t lost;    // samples
} pm_feed_news;

typedef struct pm_feed pm_feed;

// Takes over `link`. `settings` is borrowed.
pm_feed *pm_feed_new(pm_agent_link *link, const pm_events_settings *settings);
void pm_feed_free(pm_feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_feed, pm_feed_free)

pid_t pm_feed_pid(const pm_feed *feed);
// To poll; -1 once the agent has closed its end.
int pm_feed_socket(const pm_feed *feed);
// Whether the agent has started to sample.
bool pm_feed_is_ready(const pm_feed *feed);
// Takes in what the agent has sent, without waiting. Fails once if the agent has refused, or lacks
// an event that is not optional.
bool pm_feed_pump(pm_feed *feed, pm_feed_news *news, GError **error);
// Asks the agent to stop.
void pm_feed_stop(const pm_feed *feed);
// Waits no longer for the agent.
void pm_feed_abandon(pm_feed *feed);

// The time of its next sample, if that is no later than `horizon`; else UINT64_MAX.
uint64_t pm_feed_next_time(pm_feed *feed, uint64_t horizon, pm_feed_news *news);
// That sample, for g_free.
pm_message *pm_feed_take(pm_feed *feed);
// As pm_events_end_interval.
void pm_feed_end_interval(pm_feed *feed, uint64_t time, pm_feed_news *news);
// Whether it will give nothing more.
bool pm_feed_is_exhausted(const pm_feed *feed);

G_END_DECLS
