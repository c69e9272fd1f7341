#include "clock_thread.h"

#include "latch.h"
#include "log.h"
#include "perfmap/clock.h"
#include "process.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

// The first ticks come sooner, so that a JVM that lives for 50 ms also has several.
#define FIRST_PERIOD (5 * PM_MILLISECOND)
#define PERIOD (160 * PM_MILLISECOND)

static pthread_t thread;
static bool running;
static pm_latch stop;

static void *tick(void *unused) {
    uint32_t tag = pm_process_tag();
    uint64_t period = FIRST_PERIOD / 2;
    do {
        char name[PM_CLOCK_NAME_SIZE];
        pm_clock_name_encode(name, tag, pm_now());
        prctl(PR_SET_NAME, name);
        period = period < PERIOD ? period * 2 : PERIOD;
    } while (!pm_latch_wait(&stop, period));
    return unused;
}

void pm_clock_thread_start(void) {
    // The JVM does not know this thread, so none of its signals may be delivered here.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    stop = 0;
    running = pthread_create(&thread, NULL, tick, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!running) {
        pm_log("cannot start the clock thread: record with `perf record -k mono`");
    }
}

void pm_clock_thread_stop(void) {
    if (running) {
        pm_latch_raise(&stop);
        pthread_join(thread, NULL);
    }
    running = false;
}
