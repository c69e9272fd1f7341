// One JVM's events, from its link to samples in the tool's terms. A subscription belongs to one
// thread at a time.
#pragma once

#include "events/events.h"
#include "events/message.h"
#include "jvm/link.h"

G_BEGIN_DECLS

// Where subscriptions leave what is not a sample.
typedef struct {
    GPtrArray *notes; // sentences
    uint64_t lost;    // samples
} pm_events_news;

typedef struct pm_subscription pm_subscription;

// Takes over `link`. `settings` is borrowed.
pm_subscription *pm_subscription_new(pm_agent_link *link, const pm_events_settings *settings);
void pm_subscription_free(pm_subscription *subscription);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_subscription, pm_subscription_free)

pid_t pm_subscription_pid(const pm_subscription *subscription);
// To poll; -1 once the agent has closed its end.
int pm_subscription_socket(const pm_subscription *subscription);
// Whether the agent has started to sample.
bool pm_subscription_is_ready(const pm_subscription *subscription);
// Takes in what the agent has sent, without waiting. Fails once if the agent has refused, or lacks
// an event that is not optional.
bool pm_subscription_pump(pm_subscription *subscription, pm_events_news *news, GError **error);
// Whether so much came last time that it should be pumped again soon.
bool pm_subscription_is_busy(const pm_subscription *subscription);
// Asks the agent to stop.
void pm_subscription_stop(const pm_subscription *subscription);
// Waits no longer for the agent.
void pm_subscription_abandon(pm_subscription *subscription);

// The time of its next sample or line of code, if that is no later than `horizon`; else UINT64_MAX.
uint64_t pm_subscription_next_time(pm_subscription *subscription, uint64_t horizon,
                                   pm_events_news *news);
// That message, for g_free.
pm_message *pm_subscription_take(pm_subscription *subscription);
// As pm_events_end_interval.
void pm_subscription_end_interval(pm_subscription *subscription, uint64_t time,
                                  pm_events_news *news);
// Whether it will give nothing more.
bool pm_subscription_is_exhausted(const pm_subscription *subscription);

G_END_DECLS
