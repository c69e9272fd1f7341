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
    // Before it, a gap that is longer than the object just reported is shortened by that object.
    FIRST_RELEASE_WITH_PLAIN_GAPS = 14,
};

// A thread's present gap.
typedef struct {
    uint64_t mean;       // when it was drawn
    uint64_t start;      // the bytes that the thread had allocated by then, if it was shortened
    uint64_t shortening; // or 0
} gap;

static bool initialised;
static pthread_key_t gaps;
static _Atomic uint64_t mean_gap = PM_ALLOC_INTERVAL;
static bool shortens_gaps;

bool pm_heap_odds_init(JNIEnv *jni) {
    if (!initialised) {
        shortens_gaps =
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
}

// Returns the calling thread's last gap. One that has none is older than the sampling.
static gap exchange_gap(gap next) {
    gap *own = pthread_getspecific(gaps);
    gap last = own != NULL ? *own : (gap){.mean = PM_ALLOC_INTERVAL};
    if (own == NULL && (own = malloc(sizeof *own)) != NULL && pthread_setspecific(gaps, own) != 0) {
        free(own);
        own = NULL;
    }
    if (own != NULL) {
        *own = next;
    }
    return last;
}

void pm_heap_odds_start_thread(void) {
    exchange_gap((gap){.mean = mean_gap});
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

uint64_t pm_heap_odds_weigh(JNIEnv *jni, jthread thread, uint64_t size) {
    // The JVM has drawn the next gap already.
    gap next = {.mean = mean_gap};
    if (shortens_gaps && thread != NULL) {
        next.start = pm_hotspot_allocated_bytes(jni, thread);
        next.shortening = size;
    }
    gap last = exchange_gap(next);
    double mean = (double)last.mean;
    double probability = ends_within((double)size / mean);
    uint64_t distance = next.start - size - last.start; // from the last object's end
    if (distance < last.shortening) {
        double cut = (double)last.shortening / mean;
        double reached = outlasts((double)distance / mean, cut);
        double passed = outlasts((double)(distance + size) / mean, cut);
        if (passed < reached * (1 - probability)) {
            probability = 1 - passed / reached;
        }
    }
    return (uint64_t)((double)size / probability);
}
