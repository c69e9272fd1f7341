// Whether a wait is sampled depends on its length, so its stack is taken when it is over.
#include "locks.h"

#include "chance.h"
#include "channels.h"
#include "java.h"
#include "now.h"
#include "parks.h"
#include "probes.h"

#include <pthread.h>
#include <string.h>

enum { VIRTUAL_SLOTS = 1 << 17, PROBED_SLOTS = 16 };

// A monitor's stack is taken while the monitor is held, so there are at most 500 a second.
static const pm_throttle_limit limit = {.spacing = 2 * PM_MILLISECOND, .burst = 250};

static jvmtiEnv *environment;
static atomic_bool sampling; // for tools
static _Atomic uint64_t interval, started;
static pm_throttle throttle;

static bool following_monitors;
static jclass class_class;
static pthread_key_t wait_start; // of a platform thread

// A virtual thread may end its wait on another carrier. JVMTI's storage for threads takes a lock.
static struct {
    _Atomic uint64_t thread; // its id, or 0
    _Atomic uint64_t start;
} virtual_waits[VIRTUAL_SLOTS];

static jfieldID park_blocker;

const char *pm_locks_type_of_part(const char *signature) {
    static const char *const types[] = {
        "Ljava/util/concurrent/locks/ReentrantLock;",
        "Ljava/util/concurrent/locks/ReentrantReadWriteLock;",
        "Ljava/util/concurrent/locks/StampedLock;",
        "Ljava/util/concurrent/Semaphore;",
    };
    for (size_t i = 0; signature != NULL && i < sizeof types / sizeof *types; i++) {
        size_t size = strlen(types[i]) - 1;
        if (strncmp(signature, types[i], size) == 0 &&
            (signature[size] == ';' || signature[size] == '$')) {
            return types[i];
        }
    }
    return NULL;
}

typedef struct {
    uint64_t end, length;
    uint64_t weight; // 0 when it is not sampled
} lock_wait;

static lock_wait end_wait(uint64_t start) {
    lock_wait wait = {.end = pm_now()};
    wait.length = wait.end - start;
    uint64_t since_started = wait.end - started;
    if (sampling) {
        wait.weight = pm_chance_weigh(pm_chance_draw(),
                                      wait.length < since_started ? wait.length : since_started,
                                      interval, pm_throttle_doublings(&throttle, limit, wait.end));
    }
    return wait;
}

static bool is_wanted(lock_wait wait) {
    return wait.weight != 0 || PM_PROBE_ENABLED(lock_wait);
}

static void report(JNIEnv *jni, jthread thread, lock_wait wait, const char *type, unsigned flags) {
    if (PM_PROBE_ENABLED(lock_wait)) {
        pm_probe_lock_wait(type, wait.length);
    }
    if (wait.weight != 0) {
        pm_throttle_charge(&throttle, limit, wait.end);
        pm_event_message sample = {
            .event = PM_AGENT_LOCK, .flags = (uint16_t)flags, .weight = wait.weight};
        pm_java_send_own(jni, thread, type, &sample, 1);
    }
}

static void store_virtual_start(uint64_t thread, uint64_t start) {
    for (uint64_t i = thread; i < thread + PROBED_SLOTS; i++) {
        uint64_t owner = 0;
        if (atomic_compare_exchange_strong(&virtual_waits[i % VIRTUAL_SLOTS].thread, &owner,
                                           thread) ||
            owner == thread) {
            virtual_waits[i % VIRTUAL_SLOTS].start = start;
            return;
        }
    }
    pm_channels_count_loss(PM_AGENT_LOCK);
}

static uint64_t take_virtual_start(uint64_t thread) {
    for (uint64_t i = thread; i < thread + PROBED_SLOTS; i++) {
        if (virtual_waits[i % VIRTUAL_SLOTS].thread == thread) {
            uint64_t start = virtual_waits[i % VIRTUAL_SLOTS].start;
            virtual_waits[i % VIRTUAL_SLOTS].thread = 0;
            return start;
        }
    }
    return 0;
}

// Reading first leaves untouched pages so.
static void forget_virtual_starts(void) {
    for (size_t i = 0; i < VIRTUAL_SLOTS; i++) {
        if (virtual_waits[i].thread != 0) {
            virtual_waits[i].thread = 0;
        }
    }
}

// The JVM takes monitors of its own while an exception is pending.
static uint64_t virtual_id_of(JNIEnv *jni, jthread thread) {
    return (*jni)->ExceptionCheck(jni) ? 0 : pm_java_virtual_id(jni, thread);
}

void JNICALL pm_locks_on_enter(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    (void)jvmti, (void)monitor;
    uint64_t virtual_id = virtual_id_of(jni, thread);
    if (virtual_id != 0) {
        store_virtual_start(virtual_id, pm_now());
    } else {
        pthread_setspecific(wait_start, (void *)pm_now()); // NOLINT(performance-no-int-to-ptr)
    }
}

// 0 when the wait's start was not seen.
static uint64_t take_start(JNIEnv *jni, jthread thread) {
    uint64_t start = (uintptr_t)pthread_getspecific(wait_start);
    if (start != 0) {
        pthread_setspecific(wait_start, NULL);
    }
    if (start >= started) {
        return start;
    }
    uint64_t virtual_id = virtual_id_of(jni, thread);
    return virtual_id != 0 ? take_virtual_start(virtual_id) : 0;
}

void JNICALL pm_locks_on_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor) {
    uint64_t start = take_start(jni, thread);
    lock_wait wait = start != 0 ? end_wait(start) : (lock_wait){0};
    if (start == 0 || !is_wanted(wait) || (*jni)->ExceptionCheck(jni)) {
        return;
    }
    char *type = NULL;
    bool is_class = (*jni)->IsInstanceOf(jni, monitor, class_class);
    if (is_class) {
        (*jvmti)->GetClassSignature(jvmti, monitor, &type, NULL);
    } else {
        type = pm_java_type_of(jni, monitor);
    }
    if (type != NULL) {
        report(jni, thread, wait, type, is_class ? PM_SAMPLE_OF_CLASS_OBJECT : 0);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)type);
}

// LockSupport clears the blocker only when Unsafe.park has returned.
static void on_parked(JNIEnv *jni, uint64_t start) {
    lock_wait wait = end_wait(start);
    if (!is_wanted(wait) || (*jni)->ExceptionCheck(jni)) {
        return;
    }
    jthread thread = pm_java_current_thread(jni);
    jobject blocker = thread != NULL ? (*jni)->GetObjectField(jni, thread, park_blocker) : NULL;
    char *signature = blocker != NULL ? pm_java_type_of(jni, blocker) : NULL;
    const char *type = pm_locks_type_of_part(signature);
    (*environment)->Deallocate(environment, (unsigned char *)signature);
    if (type != NULL) {
        report(jni, thread, wait, type, 0);
    }
}

static bool follow_parks(jvmtiEnv *jvmti, JNIEnv *jni, bool wanted) {
    if (wanted && park_blocker == NULL) {
        jclass thread = pm_java_find_class(jni, "java.lang.Thread");
        park_blocker = pm_java_find_field(jni, thread, "parkBlocker", "Ljava/lang/Object;");
        (*jni)->DeleteGlobalRef(jni, thread);
    }
    return pm_parks_observe(jvmti, jni, wanted && park_blocker != NULL ? on_parked : NULL);
}

static bool prepare_monitors(jvmtiEnv *jvmti, JNIEnv *jni) {
    const jvmtiCapabilities capability = {.can_generate_monitor_events = 1};
    if (class_class == NULL && (*jvmti)->AddCapabilities(jvmti, &capability) == JVMTI_ERROR_NONE &&
        pthread_key_create(&wait_start, NULL) == 0) {
        class_class = pm_java_find_class(jni, "java.lang.Class");
    }
    return class_class != NULL;
}

static void follow_monitors(jvmtiEnv *jvmti, JNIEnv *jni, bool wanted) {
    if (wanted == following_monitors || !prepare_monitors(jvmti, jni)) {
        return;
    }
    following_monitors = wanted;
    if (wanted) {
        forget_virtual_starts();
    }
    jvmtiEventMode mode = wanted ? JVMTI_ENABLE : JVMTI_DISABLE;
    (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, NULL);
}

void pm_locks_serve(jvmtiEnv *jvmti, JNIEnv *jni, pm_demand demand) {
    bool wanted = pm_demand_exists(demand);
    if (environment == NULL) {
        environment = jvmti;
    }
    if (wanted) {
        interval = demand.interval;
    }
    if (wanted && !following_monitors) {
        started = pm_now();
    }
    sampling = demand.events != 0;
    follow_monitors(jvmti, jni, wanted);
    if (!following_monitors) {
        pm_channels_report_lack(demand.events, PM_LACKS_MONITORS);
    }
    if (!follow_parks(jvmti, jni, wanted)) {
        pm_channels_report_lack(demand.events, PM_LACKS_PARKS);
    }
}
