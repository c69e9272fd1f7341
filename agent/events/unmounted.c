// A sweep draws some of the threads, and each stands for its share of all of them, for the time
// since the last sweep.
//
// A few threads that wait for a lock would drown among 100,000 that sleep. But a look at a thread
// costs far less than its stack. So many are drawn and sorted into groups by how they wait, and
// stacks are taken of some of each group.
#include "unmounted.h"

#include "census.h"
#include "chance.h"
#include "channels.h"
#include "java.h"
#include "locks.h"
#include "now.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

#define SHORTEST_PAUSE (10 * PM_MILLISECOND)
#define LONGEST_PAUSE (200 * PM_MILLISECOND)
#define IDLE_PAUSE (50 * PM_MILLISECOND)

enum {
    FIRST_RELEASE_WITH_VIRTUAL_THREADS = 19,
    // Before it, the JVM stops all threads to take the stack of one that is unmounted.
    FIRST_RELEASE_WITHOUT_SAFEPOINT = 22,
    WANTED_THREADS = 2048,
    WANTED_OF_GROUP = 64,
    STATES = 32, // VirtualThread's own numbers, whatever they mean
    BLOCKER_KINDS = 3,
    GROUPS = STATES * BLOCKER_KINDS,
    BATCH_SIZE = 256,
    PAUSE_FACTOR = 100, // a pause lasts so many times as long as a sweep
    LOCK_DEPTH = 12,    // a lock's own method is among so many innermost frames
    LOCAL_REFERENCES = 16,
};

static unsigned events;
static uint64_t last_sweep, next_sweep;
static unsigned last_group_sizes[GROUPS];
static jclass synchronizer_class;
static jfieldID carrier_field, state_field, blocker_field;
// From a jmethodID to pm_locks_type_of_part for its class, or "".
static pm_pointer_table lock_types;

typedef struct {
    double scale;
    bool had_carrier;
} drawn_thread;

typedef struct {
    jvmtiEnv *jvmti;
    uint64_t period;
    uint64_t stopped; // how long the JVM was stopped
    unsigned group_sizes[GROUPS];
    // Those whose stacks will be taken together.
    jthread threads[BATCH_SIZE];
    drawn_thread drawn[BATCH_SIZE];
    jint count;
} sweep;

void pm_unmounted_serve(pm_demand demand) {
    if (events == 0) {
        last_sweep = next_sweep = pm_now();
    }
    events = pm_java_release() >= FIRST_RELEASE_WITH_VIRTUAL_THREADS ? demand.events : 0;
    if (events == 0) {
        pm_pointer_table_free(&lock_types);
    }
}

static const char *lock_type_of(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID method) {
    const char *type = pm_pointer_table_get(&lock_types, (uintptr_t)method);
    jclass owner = NULL;
    if (type == NULL &&
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &owner) == JVMTI_ERROR_NONE) {
        char *signature = NULL;
        (*jvmti)->GetClassSignature(jvmti, owner, &signature, NULL);
        type = pm_locks_type_of_part(signature);
        pm_pointer_table_set(&lock_types, (uintptr_t)method, type != NULL ? type : "");
        (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
        (*jni)->DeleteLocalRef(jni, owner);
    }
    return type != NULL && *type != '\0' ? type : NULL;
}

// The thread's blocker could have changed since the stack was taken, so the stack itself tells.
static const char *awaited_lock(jvmtiEnv *jvmti, JNIEnv *jni, const pm_java_stack *stack) {
    const char *type = NULL;
    for (jint i = 0; type == NULL && i < stack->count && i < LOCK_DEPTH; i++) {
        type = lock_type_of(jvmti, jni, stack->frames[i].method);
    }
    return type;
}

static void report(const sweep *self, JNIEnv *jni, const pm_java_stack *stack, jint state,
                   double scale) {
    if ((state & JVMTI_THREAD_STATE_ALIVE) == 0) {
        return;
    }
    bool runnable = (state & JVMTI_THREAD_STATE_RUNNABLE) != 0;
    pm_event_message sample = {.flags = runnable ? PM_SAMPLE_RUNNABLE : PM_SAMPLE_BLOCKED,
                               .weight = (uint64_t)((double)self->period * scale)};
    pm_event_message waits[] = {sample, sample};
    unsigned count = 0;
    if ((events & PM_AGENT_WALL) != 0) {
        waits[count++].event = PM_AGENT_WALL;
    }
    if ((events & PM_AGENT_OFF_CPU) != 0) {
        waits[count++].event = PM_AGENT_OFF_CPU;
    }
    if (count > 0) {
        pm_java_send(jni, stack, NULL, waits, count);
    }
    const char *lock = (events & PM_AGENT_LOCK) != 0 ? awaited_lock(self->jvmti, jni, stack) : NULL;
    if (lock != NULL) {
        pm_event_message wait = {.event = PM_AGENT_LOCK, .weight = sample.weight};
        pm_java_send(jni, stack, lock, &wait, 1);
    }
}

static bool has_carrier(JNIEnv *jni, jthread thread) {
    jobject carrier = (*jni)->GetObjectField(jni, thread, carrier_field);
    (*jni)->DeleteLocalRef(jni, carrier);
    return carrier != NULL;
}

// A thread that waits on its carrier does so in a native method.
static bool was_unmounted(JNIEnv *jni, const jvmtiStackInfo *info, drawn_thread drawn) {
    if ((info->state & JVMTI_THREAD_STATE_WAITING) != 0) {
        return info->frame_count > 0 && info->frame_buffer[0].location >= 0;
    }
    return (info->state & JVMTI_THREAD_STATE_RUNNABLE) != 0 && !drawn.had_carrier &&
           !has_carrier(jni, info->thread);
}

static void sample_batch(sweep *self, JNIEnv *jni) {
    jvmtiEnv *jvmti = self->jvmti;
    jvmtiStackInfo *stacks = NULL;
    uint64_t start = pm_now();
    if (self->count > 0 &&
        (*jvmti)->GetThreadListStackTraces(jvmti, self->count, self->threads,
                                           PM_EVENTS_MAX_CALLS + 1, &stacks) == JVMTI_ERROR_NONE) {
        self->stopped += pm_now() - start;
        for (jint i = 0; i < self->count; i++) {
            pm_java_stack stack = {self->threads[i], stacks[i].frame_buffer, stacks[i].frame_count};
            if (was_unmounted(jni, &stacks[i], self->drawn[i])) {
                report(self, jni, &stack, stacks[i].state, self->drawn[i].scale);
            }
        }
        (*jvmti)->Deallocate(jvmti, (unsigned char *)stacks);
    }
    for (; self->count > 0; self->count--) {
        (*jni)->DeleteGlobalRef(jni, self->threads[self->count - 1]);
    }
}

static void add_to_batch(sweep *self, JNIEnv *jni, jthread thread, double scale) {
    self->threads[self->count] = (*jni)->NewGlobalRef(jni, thread);
    self->drawn[self->count] = (drawn_thread){scale, has_carrier(jni, thread)};
    if (self->threads[self->count] != NULL && ++self->count == BATCH_SIZE) {
        sample_batch(self, jni);
    }
}

static void sample_alone(const sweep *self, JNIEnv *jni, jthread thread, double scale) {
    jint state = 0;
    if (has_carrier(jni, thread) ||
        (*self->jvmti)->GetThreadState(self->jvmti, thread, &state) != JVMTI_ERROR_NONE) {
        return;
    }
    pm_java_stack stack = pm_java_take_stack(thread);
    if (stack.frames != NULL && !has_carrier(jni, thread)) {
        report(self, jni, &stack, state, scale);
    }
    free(stack.frames);
}

static bool find_fields(JNIEnv *jni, jthread thread) {
    if (synchronizer_class == NULL) {
        jclass type = (*jni)->GetObjectClass(jni, thread);
        carrier_field = pm_java_find_field(jni, type, "carrierThread", "Ljava/lang/Thread;");
        state_field = pm_java_find_field(jni, type, "state", "I");
        blocker_field = pm_java_find_field(jni, type, "parkBlocker", "Ljava/lang/Object;");
        (*jni)->DeleteLocalRef(jni, type);
        synchronizer_class =
            pm_java_find_class(jni, "java.util.concurrent.locks.AbstractOwnableSynchronizer");
    }
    return synchronizer_class != NULL && carrier_field != NULL && state_field != NULL &&
           blocker_field != NULL;
}

static unsigned group_of(JNIEnv *jni, jthread thread) {
    unsigned state = (unsigned)(*jni)->GetIntField(jni, thread, state_field) % STATES;
    jobject blocker = (*jni)->GetObjectField(jni, thread, blocker_field);
    if (blocker == NULL) {
        return state;
    }
    unsigned kind = (*jni)->IsInstanceOf(jni, blocker, synchronizer_class) ? 2 : 1;
    (*jni)->DeleteLocalRef(jni, blocker);
    return kind * STATES + state;
}

static void visit(void *data, JNIEnv *jni, jthread thread, double scale) {
    sweep *self = data;
    if (!find_fields(jni, thread)) {
        pm_channels_report_lack(events, PM_LACKS_VIRTUAL_THREADS);
        return;
    }
    unsigned group = group_of(jni, thread);
    unsigned size = ++self->group_sizes[group];
    size = size > last_group_sizes[group] ? size : last_group_sizes[group];
    if (size > WANTED_OF_GROUP) {
        if (!pm_chance_chooses(pm_chance_draw(), WANTED_OF_GROUP, size)) {
            return;
        }
        scale *= (double)size / WANTED_OF_GROUP;
    }
    if (pm_java_release() >= FIRST_RELEASE_WITHOUT_SAFEPOINT) {
        sample_alone(self, jni, thread, scale);
    } else {
        add_to_batch(self, jni, thread, scale);
    }
}

// It varies, so that it cannot keep step with the program.
static uint64_t pause_after(uint64_t cost) {
    uint64_t pause = cost * PAUSE_FACTOR;
    pause = pause > SHORTEST_PAUSE ? pause : SHORTEST_PAUSE;
    pause = pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
    return pause / 2 + (uint64_t)(pm_chance_draw() * (double)pause);
}

uint64_t pm_unmounted_poll(jvmtiEnv *jvmti, JNIEnv *jni, bool last) {
    if (events == 0) {
        return PM_NEVER;
    }
    uint64_t now = pm_now();
    if (!last && now < next_sweep) {
        return next_sweep;
    }
    uint64_t cpu_before = pm_clock_read(CLOCK_THREAD_CPUTIME_ID);
    sweep self = {.jvmti = jvmti, .period = now - last_sweep};
    pm_census_reach reach = PM_CENSUS_EMPTY;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        reach = pm_census_draw(jvmti, jni, WANTED_THREADS, visit, &self);
        sample_batch(&self, jni);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    if (reach == PM_CENSUS_PARTIAL) {
        pm_channels_report_lack(events, PM_LACKS_VIRTUAL_THREADS);
    }
    uint64_t cost = pm_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before + self.stopped;
    memcpy(last_group_sizes, self.group_sizes, sizeof last_group_sizes);
    last_sweep = now;
    next_sweep = now + (reach == PM_CENSUS_EMPTY ? IDLE_PAUSE : pause_after(cost));
    return next_sweep;
}
