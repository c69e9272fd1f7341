#include "java.h"

#include "channels.h"
#include "hotspot/methods.h"
#include "release.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_NAME_CHARACTERS = 256, MAX_BYTES_PER_CHARACTER = 3 };

static jvmtiEnv *jvmti;
static int release;
static jclass class_class, thread_class, virtual_thread_class;
static jmethodID for_name, current_thread;
static jfieldID thread_id, thread_name;

// Whether the last call has thrown.
static bool has_thrown(JNIEnv *jni) {
    bool thrown = (*jni)->ExceptionCheck(jni);
    if (thrown) {
        (*jni)->ExceptionClear(jni);
    }
    return thrown;
}

static jclass keep_class(JNIEnv *jni, jclass local) {
    jclass global = has_thrown(jni) ? NULL : (*jni)->NewGlobalRef(jni, local);
    (*jni)->DeleteLocalRef(jni, local);
    return global;
}

static jmethodID find_static_method(JNIEnv *jni, jclass type, const char *name,
                                    const char *descriptor) {
    jmethodID method = type != NULL ? (*jni)->GetStaticMethodID(jni, type, name, descriptor) : NULL;
    return has_thrown(jni) ? NULL : method;
}

static bool look_up(jvmtiEnv *environment, JNIEnv *jni) {
    jvmti = environment;
    release = pm_release_of(jvmti);
    class_class = keep_class(jni, (*jni)->FindClass(jni, "java/lang/Class"));
    for_name = find_static_method(jni, class_class, "forName",
                                  "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    if (for_name == NULL) {
        return false;
    }
    thread_class = pm_java_find_class(jni, "java.lang.Thread");
    virtual_thread_class = pm_java_find_class(jni, "java.lang.VirtualThread");
    current_thread = find_static_method(jni, thread_class, "currentThread", "()Ljava/lang/Thread;");
    thread_id = pm_java_find_field(jni, thread_class, "tid", "J");
    thread_name = pm_java_find_field(jni, thread_class, "name", "Ljava/lang/String;");
    return current_thread != NULL &&
           (virtual_thread_class == NULL || (thread_id != NULL && thread_name != NULL));
}

bool pm_java_init(jvmtiEnv *environment, JNIEnv *jni) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_ready;
    pthread_mutex_lock(&lock);
    is_ready = is_ready || look_up(environment, jni);
    bool ready = is_ready;
    pthread_mutex_unlock(&lock);
    return ready;
}

int pm_java_release(void) {
    return release;
}

jclass pm_java_find_class(JNIEnv *jni, const char *name) {
    jstring text = (*jni)->NewStringUTF(jni, name);
    if (has_thrown(jni)) {
        return NULL;
    }
    jclass found = keep_class(
        jni, (*jni)->CallStaticObjectMethod(jni, class_class, for_name, text, JNI_FALSE, NULL));
    (*jni)->DeleteLocalRef(jni, text);
    return found;
}

jfieldID pm_java_find_field(JNIEnv *jni, jclass type, const char *name, const char *descriptor) {
    jfieldID field = type != NULL ? (*jni)->GetFieldID(jni, type, name, descriptor) : NULL;
    return has_thrown(jni) ? NULL : field;
}

char *pm_java_type_of(JNIEnv *jni, jobject object) {
    char *signature = NULL;
    jclass type = (*jni)->GetObjectClass(jni, object);
    (*jvmti)->GetClassSignature(jvmti, type, &signature, NULL);
    (*jni)->DeleteLocalRef(jni, type);
    return signature;
}

// JVMTI would name the virtual thread also while its carrier has taken over for a moment.
jthread pm_java_current_thread(JNIEnv *jni) {
    jthread thread = (*jni)->CallStaticObjectMethod(jni, thread_class, current_thread);
    return has_thrown(jni) ? NULL : thread;
}

uint64_t pm_java_virtual_id(JNIEnv *jni, jthread thread) {
    if (virtual_thread_class == NULL || thread == NULL ||
        !(*jni)->IsInstanceOf(jni, thread, virtual_thread_class)) {
        return 0;
    }
    return (uint64_t)(*jni)->GetLongField(jni, thread, thread_id);
}

pm_java_stack pm_java_take_stack(jthread thread) {
    pm_java_stack stack = {thread, malloc((PM_EVENTS_MAX_CALLS + 1) * sizeof *stack.frames), 0};
    if (stack.frames != NULL &&
        (*jvmti)->GetStackTrace(jvmti, thread, 0, PM_EVENTS_MAX_CALLS + 1, stack.frames,
                                &stack.count) != JVMTI_ERROR_NONE) {
        free(stack.frames);
        stack = (pm_java_stack){.thread = thread};
    }
    return stack;
}

// `name` is all zero.
static void read_name(JNIEnv *jni, jthread thread, char *name) {
    jstring text = (*jni)->GetObjectField(jni, thread, thread_name);
    if (text != NULL) {
        jsize length = (*jni)->GetStringLength(jni, text);
        (*jni)->GetStringUTFRegion(
            jni, text, 0, length < MAX_NAME_CHARACTERS ? length : MAX_NAME_CHARACTERS, name);
        has_thrown(jni);
        (*jni)->DeleteLocalRef(jni, text);
    }
}

void pm_java_send(JNIEnv *jni, const pm_java_stack *stack, const char *type,
                  const pm_event_message *samples, unsigned count) {
    bool truncated = stack->count > PM_EVENTS_MAX_CALLS;
    size_t depth = truncated ? PM_EVENTS_MAX_CALLS : (size_t)stack->count;
    pm_event_call *calls = malloc((depth + 1) * sizeof *calls);
    if (calls == NULL) {
        pm_channels_count_loss(samples[0].event);
        return;
    }
    for (size_t i = 0; i < depth; i++) {
        calls[i].method = pm_hotspot_method_of(jvmti, jni, stack->frames[i].method);
        calls[i].bci = stack->frames[i].location;
    }
    char name[MAX_NAME_CHARACTERS * MAX_BYTES_PER_CHARACTER + 1] = {0};
    uint64_t virtual_id = pm_java_virtual_id(jni, stack->thread);
    if (virtual_id != 0) {
        read_name(jni, stack->thread, name);
    }
    pm_message_body body = {type, name, calls, (uint32_t)(depth * sizeof *calls), 0, 0};
    for (unsigned i = 0; i < count; i++) {
        pm_event_message sample = samples[i];
        sample.kind = PM_MESSAGE_CALLS;
        sample.flags |= truncated ? PM_SAMPLE_TRUNCATED : 0;
        sample.virtual_thread = virtual_id;
        pm_channels_send(sample, &body);
    }
    free(calls);
}

void pm_java_send_own(JNIEnv *jni, jthread thread, const char *type, pm_event_message *samples,
                      unsigned count) {
    uint32_t tid = (uint32_t)syscall(SYS_gettid);
    for (unsigned i = 0; i < count; i++) {
        samples[i].tid = tid;
    }
    // A thread that is attaching or ending has no stack to give, but its samples still count.
    pm_java_stack stack = thread != NULL ? pm_java_take_stack(thread) : (pm_java_stack){0};
    pm_java_send(jni, &stack, type, samples, count);
    free(stack.frames);
}
