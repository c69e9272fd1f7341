#include "hot_methods.h"

#include "now.h"

enum {
    DEPTH = 8,
    LOCAL_REFERENCES = 16,
    // Each look pauses the JVM, so it is followed by a rest of this many times its length.
    REST_FACTOR = 20,
};

#define SHORTEST_REST (5 * PM_MILLISECOND)

static bool is_running(const jvmtiStackInfo *stack) {
    return (stack->state & (JVMTI_THREAD_STATE_RUNNABLE | JVMTI_THREAD_STATE_IN_NATIVE)) ==
           JVMTI_THREAD_STATE_RUNNABLE;
}

static void look(jvmtiEnv *jvmti, JNIEnv *jni, pm_pointer_table *hot) {
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return;
    }
    jvmtiStackInfo *stacks = NULL;
    jint count = 0;
    if ((*jvmti)->GetAllStackTraces(jvmti, DEPTH, &stacks, &count) == JVMTI_ERROR_NONE) {
        for (const jvmtiStackInfo *stack = stacks; stack < stacks + count; stack++) {
            for (jint i = 0; is_running(stack) && i < stack->frame_count; i++) {
                uintptr_t method = (uintptr_t)stack->frame_buffer[i].method;
                pm_pointer_table_set(hot, method,
                                     (const char *)pm_pointer_table_get(hot, method) + 1);
            }
        }
        (*jvmti)->Deallocate(jvmti, (unsigned char *)stacks);
    }
    (*jni)->PopLocalFrame(jni, NULL);
}

void pm_hot_methods_find(jvmtiEnv *jvmti, JNIEnv *jni, pm_pointer_table *hot) {
    uint64_t end = pm_now() + PM_SECOND;
    for (;;) {
        uint64_t start = pm_now();
        look(jvmti, jni, hot);
        uint64_t rest = (pm_now() - start) * REST_FACTOR + SHORTEST_REST;
        if (pm_now() + rest >= end) {
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)rest}, NULL);
    }
}
