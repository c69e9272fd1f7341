// Stacks come from JVMTI, with one exception. While it walks a stack, JVMTI waits until no virtual
// thread is being mounted (JvmtiVTMSTransitionDisabler), and a method of the JDK may be running as
// a part of just that. There the stack is taken from a Throwable, which waits for nothing.
#include "callers.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STRING "Ljava/lang/String;"

enum {
    MAX_THROWABLE_FRAMES = 1024, // the default of -XX:MaxJavaStackTraceDepth
    HOOK_FRAMES = 2,
    LOCAL_REFERENCES = 16,
};

static jvmtiEnv *jvmti;
static jfieldID thread_name; // GetThreadInfo would wait as GetStackTrace does

// Unset on JVMs without virtual threads.
static struct {
    jclass virtual_thread, carrier_thread, throwable;
    jmethodID new_throwable, get_stack_trace;
    jfieldID class_name, method_name, file_name, line, thread_id;
} java;

static jclass find_class(JNIEnv *jni, const char *name) {
    jclass found = (*jni)->FindClass(jni, name);
    (*jni)->ExceptionClear(jni);
    return found != NULL ? (*jni)->NewGlobalRef(jni, found) : NULL;
}

static jobjectArray take_stack_trace(JNIEnv *jni) {
    jobject throwable = (*jni)->NewObject(jni, java.throwable, java.new_throwable);
    jobjectArray elements =
        throwable != NULL ? (*jni)->CallObjectMethod(jni, throwable, java.get_stack_trace) : NULL;
    (*jni)->ExceptionClear(jni);
    return elements;
}

static void find_throwable(JNIEnv *jni) {
    jclass element = find_class(jni, "java/lang/StackTraceElement");
    java.throwable = find_class(jni, "java/lang/Throwable");
    if (element == NULL || java.throwable == NULL) {
        return;
    }
    java.new_throwable = (*jni)->GetMethodID(jni, java.throwable, "<init>", "()V");
    java.get_stack_trace = (*jni)->GetMethodID(jni, java.throwable, "getStackTrace",
                                               "()[Ljava/lang/StackTraceElement;");
    // These are the fields of its serialised form, so they do not change.
    java.class_name = (*jni)->GetFieldID(jni, element, "declaringClass", STRING);
    java.method_name = (*jni)->GetFieldID(jni, element, "methodName", STRING);
    java.file_name = (*jni)->GetFieldID(jni, element, "fileName", STRING);
    java.line = (*jni)->GetFieldID(jni, element, "lineNumber", "I");
    // A class that was first initialised in a hook, at the end of a stack, could fail for good.
    find_class(jni, "java/lang/StackTraceElement$HashedModules");
    take_stack_trace(jni);
}

void pm_callers_init(jvmtiEnv *environment, JNIEnv *jni) {
    jvmti = environment;
    jclass thread = find_class(jni, "java/lang/Thread");
    thread_name = thread != NULL ? (*jni)->GetFieldID(jni, thread, "name", STRING) : NULL;
    (*jni)->ExceptionClear(jni);
    java.virtual_thread = find_class(jni, "java/lang/BaseVirtualThread");
    if (java.virtual_thread != NULL) {
        java.thread_id = (*jni)->GetFieldID(jni, java.virtual_thread, "tid", "J");
        (*jni)->ExceptionClear(jni);
        java.carrier_thread = find_class(jni, "java/util/concurrent/ForkJoinWorkerThread");
        find_throwable(jni);
    }
}

static uint64_t virtual_thread_id(JNIEnv *jni) {
    jthread thread = NULL;
    if (java.thread_id == NULL || (*jvmti)->GetCurrentThread(jvmti, &thread) != JVMTI_ERROR_NONE ||
        thread == NULL) {
        return 0;
    }
    bool is_virtual = (*jni)->IsInstanceOf(jni, thread, java.virtual_thread);
    return is_virtual ? (uint64_t)(*jni)->GetLongField(jni, thread, java.thread_id) : 0;
}

uint64_t pm_callers_thread_id(JNIEnv *jni) {
    uint64_t id = virtual_thread_id(jni);
    return id != 0 ? id | PM_SPAN_VIRTUAL : (uint64_t)syscall(SYS_gettid);
}

// A Throwable hides some frames, so on one thread all methods take the same way.
static bool may_be_mounting(JNIEnv *jni, jthread thread) {
    return java.virtual_thread != NULL && pm_tally_has_jdk_method() &&
           (java.carrier_thread == NULL || (*jni)->IsInstanceOf(jni, thread, java.virtual_thread) ||
            (*jni)->IsInstanceOf(jni, thread, java.carrier_thread));
}

static void add_java_string(JNIEnv *jni, jstring string, pm_buffer *out) {
    const char *text = string != NULL ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    pm_buffer_add_string(out, text != NULL ? text : "");
    if (text != NULL) {
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    }
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, string);
}

static void describe_element(JNIEnv *jni, jobject element, bool is_leaf, pm_buffer *out) {
    jint number = (*jni)->GetIntField(jni, element, java.line);
    uint32_t line = is_leaf || number < 0 ? 0 : (uint32_t)number;
    pm_buffer_add(out, &line, sizeof line);
    add_java_string(jni, (*jni)->GetObjectField(jni, element, java.class_name), out);
    add_java_string(jni, (*jni)->GetObjectField(jni, element, java.method_name), out);
    pm_buffer_add_string(out, "");
    add_java_string(jni, (*jni)->GetObjectField(jni, element, java.file_name), out);
}

static void record_from_throwable(JNIEnv *jni, pm_tally_call *call, pm_tally_stack *stack) {
    jobjectArray elements = java.line != NULL ? take_stack_trace(jni) : NULL;
    jsize count = elements != NULL ? (*jni)->GetArrayLength(jni, elements) : 0;
    for (jsize i = HOOK_FRAMES; i < count; i++) {
        jobject element = (*jni)->GetObjectArrayElement(jni, elements, i);
        describe_element(jni, element, i == HOOK_FRAMES, &stack->frames);
        (*jni)->DeleteLocalRef(jni, element);
    }
    stack->truncated = count == MAX_THROWABLE_FRAMES;
    pm_buffer_add(&call->key, stack->frames.bytes, stack->frames.size);
    if (count > HOOK_FRAMES) {
        stack->thread_id = pm_callers_thread_id(jni);
        pm_tally_add_call(call, stack);
    }
}

// Adds and frees a string from JVMTI.
static void add_jvmti_string(char *text, pm_buffer *out) {
    pm_buffer_add_string(out, text != NULL ? text : "");
    (*jvmti)->Deallocate(jvmti, (unsigned char *)text);
}

static uint32_t line_of(const jvmtiFrameInfo *frame) {
    jint count = 0;
    jvmtiLineNumberEntry *table = NULL;
    if ((*jvmti)->GetLineNumberTable(jvmti, frame->method, &count, &table) != JVMTI_ERROR_NONE) {
        return 0;
    }
    jvmtiLineNumberEntry best = {-1, 0};
    for (jint i = 0; i < count; i++) {
        if (table[i].start_location <= frame->location &&
            table[i].start_location > best.start_location) {
            best = table[i];
        }
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)table);
    return (uint32_t)best.line_number;
}

static void describe_frame(JNIEnv *jni, const jvmtiFrameInfo *frame, pm_buffer *out) {
    jclass owner = NULL;
    char *texts[4] = {NULL};
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &owner) != JVMTI_ERROR_NONE) {
        out->failed = true;
        return;
    }
    (*jvmti)->GetClassSignature(jvmti, owner, &texts[0], NULL);
    (*jvmti)->GetMethodName(jvmti, frame->method, &texts[1], &texts[2], NULL);
    (*jvmti)->GetSourceFileName(jvmti, owner, &texts[3]);
    (*jni)->DeleteLocalRef(jni, owner);
    uint32_t line = line_of(frame);
    pm_buffer_add(out, &line, sizeof line);
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        add_jvmti_string(texts[i], out);
    }
}

static void record_from_jvmti(JNIEnv *jni, jthread thread, pm_tally_call *call,
                              pm_tally_stack *stack) {
    jint count = 0;
    jvmtiFrameInfo *frames = malloc((PM_TRACE_MAX_FRAMES + 1) * sizeof *frames);
    if (frames != NULL &&
        (*jvmti)->GetStackTrace(jvmti, thread, HOOK_FRAMES, PM_TRACE_MAX_FRAMES + 1, frames,
                                &count) == JVMTI_ERROR_NONE &&
        count > 0) {
        frames[0].location = -1; // the time belongs to the whole method, not to its last line
        pm_buffer_add(&call->key, frames, (size_t)count * sizeof *frames);
        if (!pm_tally_add_call(call, NULL)) {
            stack->thread_id = pm_callers_thread_id(jni);
            stack->truncated = count > PM_TRACE_MAX_FRAMES;
            for (jint i = 0; i < count && i < PM_TRACE_MAX_FRAMES; i++) {
                describe_frame(jni, &frames[i], &stack->frames);
            }
            pm_tally_add_call(call, stack);
        }
    }
    free(frames);
}

void pm_callers_record(JNIEnv *jni, pm_tally_call *call) {
    if (thread_name == NULL || (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return;
    }
    jthread thread = NULL;
    pm_buffer name = {0};
    // A thread that is attaching runs Java code before it has a Thread object.
    if ((*jvmti)->GetCurrentThread(jvmti, &thread) == JVMTI_ERROR_NONE && thread != NULL) {
        add_java_string(jni, (*jni)->GetObjectField(jni, thread, thread_name), &name);
    }
    if (name.size > 0 && !name.failed) {
        pm_tally_stack stack = {.thread = (const char *)name.bytes};
        pm_buffer_add(&call->key, &call->site->number, sizeof call->site->number);
        pm_buffer_add(&call->key, name.bytes, name.size);
        if (may_be_mounting(jni, thread)) {
            record_from_throwable(jni, call, &stack);
        } else {
            record_from_jvmti(jni, thread, call, &stack);
        }
        pm_buffer_free(&stack.frames);
        pm_buffer_free(&call->key);
    }
    pm_buffer_free(&name);
    (*jni)->PopLocalFrame(jni, NULL);
}
