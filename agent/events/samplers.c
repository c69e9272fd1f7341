#include "samplers.h"

#include "allocations.h"
#include "chance.h"
#include "java.h"
#include "locks.h"
#include "native_memory.h"
#include "probes.h"
#include "survivors.h"
#include "unmounted.h"

enum { LOCAL_REFERENCES = 16 };

static bool prepared;
static jvmtiEnv *environment; // null when it could not be made

// A library's first native method is bound before it runs, so none of its memory is missed.
static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *address, void **new_address) {
    (void)jvmti, (void)jni, (void)thread, (void)method, (void)address, (void)new_address;
    pm_native_memory_catch_up();
}

static jvmtiEnv *make_environment(JNIEnv *jni) {
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1};
    const jvmtiEventCallbacks callbacks = {.ThreadStart = pm_allocations_on_thread_start,
                                           .SampledObjectAlloc = pm_allocations_on_sample,
                                           .MonitorContendedEnter = pm_locks_on_enter,
                                           .MonitorContendedEntered = pm_locks_on_entered,
                                           .NativeMethodBind = on_bind};
    JavaVM *vm = NULL;
    jvmtiEnv *jvmti = NULL;
    if ((*jni)->GetJavaVM(jni, &vm) != JNI_OK ||
        (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        return NULL;
    }
    if ((*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE ||
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE ||
        !pm_java_init(jvmti, jni)) {
        (*jvmti)->DisposeEnvironment(jvmti);
        return NULL;
    }
    pm_chance_seed();
    return jvmti;
}

unsigned pm_samplers_probed_events(void) {
    return (PM_PROBE_ENABLED(alloc) ? PM_AGENT_ALLOC : 0) |
           (PM_PROBE_ENABLED(lock_wait) ? PM_AGENT_LOCK : 0);
}

typedef struct {
    const pm_events_request *requests;
    size_t count;
    unsigned probed;
} wishes;

// The interval is that of the first of `events`.
static pm_demand demand_for(wishes all, unsigned events) {
    unsigned first = events & -events;
    uint64_t default_interval = pm_events_request_interval(&(pm_events_request){0}, first);
    pm_demand demand = {
        .probed = (all.probed & events) != 0, .interval = default_interval, .by_default = true};
    for (const pm_events_request *request = all.requests; request < all.requests + all.count;
         request++) {
        uint64_t interval = pm_events_request_interval(request, first);
        if ((request->events & events) != 0 && (demand.events == 0 || interval < demand.interval)) {
            demand.interval = interval;
        }
        demand.by_default &= (request->events & events) == 0 || request->interval == 0;
        demand.events |= request->events & events;
    }
    return demand;
}

static void serve(JNIEnv *jni, wishes all) {
    pm_demand native = demand_for(all, PM_AGENT_NATIVE_MEMORY);
    (*environment)
        ->SetEventNotificationMode(environment,
                                   pm_demand_exists(native) ? JVMTI_ENABLE : JVMTI_DISABLE,
                                   JVMTI_EVENT_NATIVE_METHOD_BIND, NULL);
    pm_locks_serve(environment, jni, demand_for(all, PM_AGENT_LOCK));
    pm_unmounted_serve(demand_for(all, PM_AGENT_WALL | PM_AGENT_OFF_CPU | PM_AGENT_LOCK));
    pm_allocations_serve(environment, jni, demand_for(all, PM_AGENT_ALLOC | PM_AGENT_LIVE));
    pm_native_memory_serve(native);
}

bool pm_samplers_serve(JNIEnv *jni, const pm_events_request *requests, size_t count,
                       unsigned probed) {
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    if (!prepared) {
        prepared = true;
        environment = make_environment(jni);
    }
    if (environment != NULL) {
        serve(jni, (wishes){requests, count, probed});
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return environment != NULL;
}

static uint64_t earlier(uint64_t one, uint64_t other) {
    return one < other ? one : other;
}

uint64_t pm_samplers_poll(JNIEnv *jni, bool last) {
    uint64_t due = pm_survivors_poll(jni, last);
    due = earlier(due, pm_unmounted_poll(environment, jni, last));
    return earlier(due, pm_native_memory_poll());
}
