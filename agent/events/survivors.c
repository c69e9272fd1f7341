// JVMTI's events tell of pauses, not of collections, and some young collections keep all that is
// weakly held. So each object gets a twin, which nothing refers to. Once the twin is gone, a
// collection has dealt with objects of that age, and if the object is still there it has survived.
#include "survivors.h"

#include "chance.h"
#include "channels.h"
#include "demand.h"
#include "hotspot/heap.h"
#include "java.h"
#include "now.h"

#include <stdlib.h>

#define SHORTEST_PAUSE (50 * PM_MILLISECOND)

enum {
    CALM_COUNT = 16384,
    PAUSE_PER_OBJECT = 20000, // nanoseconds; a look takes about a five-hundredth of that
    // Before it, some builds' IsSameObject keeps an object alive if the collector is marking.
    FIRST_RELEASE_WITH_GENTLE_LOOKS = 17,
};

struct pm_survivor {
    struct pm_survivor *next;
    jweak object;
    jweak twin; // null once the object has survived
    uint64_t id, time;
};

static jclass twin_class;
static atomic_bool following;
static _Atomic uint64_t last_id, count;
static _Atomic(pm_survivor *) added; // since the last look

// The polling thread's.
static pm_survivor *known;
static uint64_t next_look;

static void free_survivor(JNIEnv *jni, pm_survivor *survivor) {
    if (survivor->object != NULL) {
        (*jni)->DeleteWeakGlobalRef(jni, survivor->object);
    }
    if (survivor->twin != NULL) {
        (*jni)->DeleteWeakGlobalRef(jni, survivor->twin);
    }
    free(survivor);
    count--;
}

static void free_list(JNIEnv *jni, pm_survivor *list) {
    while (list != NULL) {
        pm_survivor *first = list;
        list = first->next;
        free_survivor(jni, first);
    }
}

void pm_survivors_follow(JNIEnv *jni, bool wanted) {
    if (wanted && twin_class == NULL) {
        twin_class = pm_java_find_class(jni, "java.lang.Object");
    }
    following = wanted && twin_class != NULL;
    if (!wanted) {
        free_list(jni, atomic_exchange(&added, NULL));
        free_list(jni, known);
        known = NULL;
    }
}

// Null when the heap or the C library is out of memory.
static jweak refer_weakly(JNIEnv *jni, jobject object) {
    jweak weak = object != NULL ? (*jni)->NewWeakGlobalRef(jni, object) : NULL;
    if (weak == NULL) {
        (*jni)->ExceptionClear(jni);
    }
    return weak;
}

pm_survivor *pm_survivor_new(JNIEnv *jni, jobject object, uint64_t *weight, uint64_t interval) {
    *weight =
        pm_chance_weigh(pm_chance_draw(), *weight, interval, pm_chance_crowding(count, CALM_COUNT));
    pm_survivor *survivor = following && *weight != 0 ? malloc(sizeof *survivor) : NULL;
    if (survivor == NULL) {
        return NULL;
    }
    count++;
    *survivor = (pm_survivor){.object = refer_weakly(jni, object), .id = ++last_id};
    jobject twin = (*jni)->AllocObject(jni, twin_class);
    survivor->twin = refer_weakly(jni, twin);
    (*jni)->DeleteLocalRef(jni, twin);
    if (survivor->object == NULL || survivor->twin == NULL) {
        free_survivor(jni, survivor);
        pm_channels_count_loss(PM_AGENT_LIVE);
        return NULL;
    }
    return survivor;
}

uint64_t pm_survivor_id(const pm_survivor *survivor) {
    return survivor->id;
}

void pm_survivors_add(JNIEnv *jni, pm_survivor *survivor) {
    survivor->next = added;
    while (!atomic_compare_exchange_weak(&added, &survivor->next, survivor)) {
    }
    if (!following) { // it has stopped meanwhile
        free_list(jni, atomic_exchange(&added, NULL));
    }
}

static bool is_dead(JNIEnv *jni, jweak reference) {
    return (*jni)->IsSameObject(jni, reference, NULL);
}

// May still be false while a collection is clearing references, but can be asked again and again.
static bool is_gone(JNIEnv *jni, jweak reference) {
    return pm_java_release() < FIRST_RELEASE_WITH_GENTLE_LOOKS
               ? pm_hotspot_weak_is_cleared(reference)
               : is_dead(jni, reference);
}

static void tell(const pm_survivor *survivor, pm_event_message_kind kind) {
    pm_channels_send((pm_event_message){.kind = kind, .event = PM_AGENT_LIVE, .id = survivor->id},
                     NULL);
}

// Returns whether the object is still of interest.
static bool look_at(JNIEnv *jni, pm_survivor *survivor, uint64_t reported_until, bool *collected) {
    if (survivor->twin != NULL && !is_gone(jni, survivor->twin)) {
        return true;
    }
    *collected |= survivor->twin != NULL;
    if (survivor->twin != NULL ? is_dead(jni, survivor->object) : is_gone(jni, survivor->object)) {
        tell(survivor, PM_MESSAGE_FREED);
        return false;
    }
    if (survivor->twin != NULL) {
        (*jni)->DeleteWeakGlobalRef(jni, survivor->twin);
        survivor->twin = NULL;
        tell(survivor, PM_MESSAGE_SURVIVED);
        survivor->time = pm_now();
    }
    return survivor->time >= reported_until;
}

uint64_t pm_survivors_poll(JNIEnv *jni, bool last) {
    if (!following) {
        return PM_NEVER;
    }
    if (!last && pm_now() < next_look) {
        return next_look;
    }
    uint64_t reported_until = pm_channels_reported_until(PM_AGENT_LIVE);
    bool collected = false;
    pm_survivor *lists[] = {known, atomic_exchange(&added, NULL)};
    known = NULL;
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        while (lists[i] != NULL) {
            pm_survivor *survivor = lists[i];
            lists[i] = survivor->next;
            if (look_at(jni, survivor, reported_until, &collected)) {
                survivor->next = known;
                known = survivor;
            } else {
                free_survivor(jni, survivor);
            }
        }
    }
    if (collected) {
        pm_channels_report_collection();
    }
    next_look = pm_now() + SHORTEST_PAUSE + count * PAUSE_PER_OBJECT;
    return next_look;
}
