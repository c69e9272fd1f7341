#include "allocations.h"

#include "chance.h"
#include "channels.h"
#include "heap_odds.h"
#include "java.h"
#include "now.h"
#include "probes.h"
#include "survivors.h"

#include <stdatomic.h>

enum { FIRST_RELEASE_WITH_SAMPLING = 11 };

static const jvmtiCapabilities capability = {.can_generate_sampled_object_alloc_events = 1};

// A stack takes about 20 microseconds, and a service can allocate gigabytes a second. A leak is a
// small part of that, so `live` is not held to this, and neither is an interval that the user
// chose.
static const pm_throttle_limit limit = {.spacing = 10 * PM_MILLISECOND, .burst = 250};

static bool sampling;
static atomic_bool throttled;
static pm_throttle throttle;
static atomic_uint wanted; // pm_agent_event
static _Atomic uint64_t interval = PM_ALLOC_INTERVAL;

void JNICALL pm_allocations_on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)jni, (void)thread;
    pm_heap_odds_start_thread();
}

// What a report of the JVM's stands for if it is sampled; else 0.
static uint64_t thin_out(uint64_t weight, uint64_t gap) {
    double draw = pm_chance_draw();
    if (!pm_chance_chooses(draw, weight, gap)) {
        return 0;
    }
    unsigned doublings = pm_channels_pressure(PM_AGENT_ALLOC | PM_AGENT_LIVE);
    if (!throttled) {
        return pm_chance_weigh(draw, weight, gap, doublings);
    }
    uint64_t now = pm_now();
    doublings += pm_throttle_doublings(&throttle, limit, now);
    weight = pm_chance_weigh(draw, weight, gap, doublings);
    if (weight != 0) {
        pm_throttle_charge(&throttle, limit, now);
    }
    return weight;
}

void JNICALL pm_allocations_on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
                                      jclass type, jlong size) {
    uint64_t gap = interval;
    uint64_t weight = size > 0 ? pm_heap_odds_weigh(jni, thread, (uint64_t)size) : 0;
    weight = thin_out(weight, gap);
    char *signature = NULL;
    if (weight == 0 || (*jni)->ExceptionCheck(jni) ||
        (*jvmti)->GetClassSignature(jvmti, type, &signature, NULL) != JVMTI_ERROR_NONE) {
        return;
    }
    if (PM_PROBE_ENABLED(alloc)) {
        pm_probe_alloc(signature, (uint64_t)size, weight);
    }
    pm_event_message samples[2];
    unsigned count = 0;
    unsigned events = wanted;
    if ((events & PM_AGENT_ALLOC) != 0) {
        samples[count++] = (pm_event_message){.event = PM_AGENT_ALLOC, .weight = weight};
    }
    pm_survivor *survivor =
        (events & PM_AGENT_LIVE) != 0 ? pm_survivor_new(jni, object, &weight, gap) : NULL;
    if (survivor != NULL) {
        samples[count++] = (pm_event_message){
            .event = PM_AGENT_LIVE, .weight = weight, .id = pm_survivor_id(survivor)};
    }
    if (count > 0) {
        pm_java_send_own(jni, thread, signature, samples, count);
    }
    if (survivor != NULL) {
        pm_survivors_add(jni, survivor);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

static void set_mode(jvmtiEnv *jvmti, jvmtiEventMode mode) {
    (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_THREAD_START, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
}

// Only one agent can hold the capability, so it is given back.
static void stop(jvmtiEnv *jvmti) {
    set_mode(jvmti, JVMTI_DISABLE);
    pm_heap_odds_reset(jvmti);
    (*jvmti)->RelinquishCapabilities(jvmti, &capability);
    sampling = false;
}

static bool acquire(jvmtiEnv *jvmti, JNIEnv *jni, unsigned events) {
    if (pm_java_release() < FIRST_RELEASE_WITH_SAMPLING || !pm_heap_odds_init(jni)) {
        pm_channels_report_lack(events, PM_LACKS_HEAP_SAMPLING);
        return false;
    }
    if ((*jvmti)->AddCapabilities(jvmti, &capability) != JVMTI_ERROR_NONE) {
        pm_channels_report_lack(events, PM_LACKS_HEAP_SAMPLER);
        return false;
    }
    return true;
}

void pm_allocations_serve(jvmtiEnv *jvmti, JNIEnv *jni, pm_demand demand) {
    pm_survivors_follow(jni, (demand.events & PM_AGENT_LIVE) != 0);
    wanted = demand.events;
    throttled = demand.by_default && demand.events == PM_AGENT_ALLOC && !demand.probed;
    if (!pm_demand_exists(demand)) {
        if (sampling) {
            stop(jvmti);
        }
        return;
    }
    sampling = sampling || acquire(jvmti, jni, demand.events);
    if (sampling) {
        interval = demand.interval;
        pm_heap_odds_set_interval(jvmti, demand.interval);
        set_mode(jvmti, JVMTI_ENABLE);
    }
}
