#include "heap_odds.h"

#include "hotspot/heap.h"
#include "java.h"
#include "perfmap/events.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    // Before it, what a thread allocates outside its buffer is counted against a gap that still
    // includes the bytes in the buffer, so the samples of large objects go to small ones. The error
    // reaches no further than one gap, and a report without a stack is cheap: so gaps are made
    // short.
    FIRST_RELEASE_WITH_FAIR_BUFFERS = 25,
    OVERSAMPLING = 16,
    SHORT_GAP = PM_ALLOC_INTERVAL / OVERSAMPLING,
    // Before it there are two more flaws, which the thread's count of its bytes makes up for. A gap
    // that is longer than the object just reported is shortened by that object. And after an object
    // that did not fit into the buffer, the rest of the buffer is not sampled.
    FIRST_RELEASE_WITH_PLAIN_GAPS = 14,
};

// A thread's present gap.
typedef struct {
    uint64_t mean; // when it was drawn
    // The rest is for the older flaws.
    unsigned run;       // of the sampling
    uint64_t start;     // the bytes that the thread had allocated by then; 0 when not known
    uint64_t last_size; // of the object that ends there
    bool blind;         // that object may be outside the buffer
    int64_t unsampled;  // bytes of such gaps that no report has stood for yet
} gap;

static const gap older_than_sampling = {.mean = PM_ALLOC_INTERVAL};

static bool initialised;
static pthread_key_t gaps;
static _Atomic uint64_t mean_gap = PM_ALLOC_INTERVAL;
static atomic_uint run;
static bool has_older_flaws;

bool pm_heap_odds_init(JNIEnv *jni) {
    if (!initialised) {
        has_older_flaws =
            pm_java_release() < FIRST_RELEASE_WITH_PLAIN_GAPS && pm_hotspot_heap_init(jni);
        initialised = pthread_key_create(&gaps, free) == 0;
    }
    return initialised;
}

static void set_mean_gap(jvmtiEnv *jvmti, uint64_t bytes) {
    mean_gap = bytes < INT32_MAX ? bytes : INT32_MAX;
    (*jvmti)->SetHeapSamplingInterval(jvmti, (jint)mean_gap);
}

void pm_heap_odds_set_interval(jvmtiEnv *jvmti, uint64_t interval) {
    if (pm_java_release() >= FIRST_RELEASE_WITH_FAIR_BUFFERS || interval <= SHORT_GAP) {
        set_mean_gap(jvmti, interval);
    } else {
        set_mean_gap(jvmti, interval > PM_ALLOC_INTERVAL ? interval / OVERSAMPLING : SHORT_GAP);
    }
}

void pm_heap_odds_reset(jvmtiEnv *jvmti) {
    set_mean_gap(jvmti, PM_ALLOC_INTERVAL);
    run++;
}

// Null when memory has run out.
static gap *own_gap(void) {
    gap *own = pthread_getspecific(gaps);
    if (own != NULL) {
        return own;
    }
    own = malloc(sizeof *own);
    if (own == NULL || pthread_setspecific(gaps, own) != 0) {
        free(own);
        return NULL;
    }
    *own = older_than_sampling;
    return own;
}

void pm_heap_odds_start_thread(void) {
    gap *own = own_gap();
    if (own != NULL) {
        own->mean = mean_gap;
    }
}

// The probability that a plain gap is shorter than `x` means: 1 - exp(-x). The agent has no maths
// library, so this is the series for a small part of x, doubled again.
static double ends_within(double x) {
    enum { CERTAIN = 40, DOUBLINGS = 12 };
    if (x > CERTAIN) {
        return 1;
    }
    double part = x / (1 << DOUBLINGS);
    double probability = part * (1 - part / 2 * (1 - part / 3));
    for (int i = 0; i < DOUBLINGS; i++) {
        probability *= 2 - probability;
    }
    return probability;
}

// The probability that a gap is longer than `x`, if it is shortened by `cut` where it can be.
static double outlasts(double x, double cut) {
    double shortened = 1 - ends_within(x + cut);
    double too_short_to_cut = x < cut ? ends_within(cut) - ends_within(x) : 0;
    return shortened + too_short_to_cut;
}

static uint64_t weigh_plainly(uint64_t size, uint64_t mean) {
    return (uint64_t)((double)size / ends_within((double)size / (double)mean));
}

// `distance` is that from the last object's end.
static uint64_t weigh_in_shortened(const gap *last, uint64_t distance, uint64_t size) {
    double mean = (double)last->mean;
    double cut = (double)last->last_size / mean;
    double reached = outlasts((double)distance / mean, cut);
    double passed = outlasts((double)(distance + size) / mean, cut);
    if (distance >= last->last_size || passed >= reached) {
        return weigh_plainly(size, last->mean);
    }
    return (uint64_t)((double)size / (1 - passed / reached));
}

// The first object that is sampled in the next buffer stands for the blind rest of the last one.
static uint64_t weigh_with_flaws(const gap *last, gap *next) {
    uint64_t size = next->last_size;
    if (last->run != next->run || last->start == 0 || next->start < last->start + size) {
        return weigh_plainly(size, last->mean);
    }
    uint64_t bytes = next->start - last->start;
    uint64_t weight = weigh_in_shortened(last, bytes - size, size);
    int64_t unsampled = last->blind ? last->unsampled + (int64_t)(bytes - weight) : 0;
    if (next->blind) {
        next->unsampled = unsampled;
        return weight;
    }
    return unsampled > 0 ? weight + (uint64_t)unsampled : weight;
}

// The JVM has drawn the next gap already.
uint64_t pm_heap_odds_weigh(JNIEnv *jni, jthread thread, uint64_t size) {
    gap *own = own_gap();
    gap last = own != NULL ? *own : older_than_sampling;
    gap next = {.mean = mean_gap, .run = run, .last_size = size};
    if (has_older_flaws) {
        pm_thread_allocation now = pm_hotspot_thread_allocation(jni, thread);
        next.start = now.allocated;
        next.blind = size > now.room;
    }
    uint64_t weight = weigh_with_flaws(&last, &next);
    if (own != NULL) {
        *own = next;
    }
    return weight;
}
