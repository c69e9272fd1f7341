#include "hooks.h"

#include "callers.h"
#include "ticks.h"

#include <pthread.h>

enum { LOCAL_REFERENCES = 16, NOT_TIMED = 0 };

// The lowest bit of what a frame keeps as its start time.
#define OPENED_SPAN UINT64_C(1)

static jclass hooks, class_class;
static jmethodID for_name;
static jfieldID is_on;

// Set on a thread while the agent runs Java code on it. Those calls are not the program's, and
// tracing them could recurse. The count saves all other calls the look-up.
static pthread_key_t muted;
static atomic_uint muted_count;

static bool is_muted(void) {
    return atomic_load_explicit(&muted_count, memory_order_relaxed) > 0 &&
           pthread_getspecific(muted) != NULL;
}

// False when the thread is muted already, or cannot be.
static bool mute(void) {
    if (is_muted() || pthread_setspecific(muted, &muted) != 0) {
        return false;
    }
    muted_count++;
    return true;
}

static void unmute(void) {
    pthread_setspecific(muted, NULL);
    muted_count--;
}

static inline pm_tally_thread this_thread(JNIEnv *jni) {
    return (pm_tally_thread){jni, pm_tally_wants(PM_TRACE_SPANS) ? pm_callers_thread_id(jni) : 0};
}

static uint64_t enter(JNIEnv *jni, const pm_trace_site *site) {
    if (is_muted()) {
        return NOT_TIMED;
    }
    if (PM_PROBE_ENABLED(method_entry)) {
        pm_probe_method_entry(&site->method);
    }
    bool opened_span = pm_tally_count_start(site, this_thread(jni));
    return (pm_ticks_now() & ~OPENED_SPAN) | opened_span;
}

static void leave(JNIEnv *jni, const pm_trace_site *site, uint64_t start, bool threw) {
    pm_tally_end end = {start, pm_ticks_nanoseconds(start & ~OPENED_SPAN, pm_ticks_now()), threw,
                        .opened_span = (start & OPENED_SPAN) != 0};
    if (PM_PROBE_ENABLED(method_return)) {
        pm_probe_method_return(&site->method, end.duration, threw);
    }
    unsigned wanted_by = pm_tally_count_end(site, this_thread(jni), &end);
    if (wanted_by != 0 && mute()) {
        pm_callers_record(jni, &(pm_tally_call){wanted_by, site, pm_now(), end.duration, {0}});
        unmute();
    }
}

// The hook is public, so any code can call it with any arguments.
static jlong JNICALL hook(JNIEnv *jni, jclass type, jint number, jint event, jlong start) {
    (void)type;
    const pm_trace_site *site = pm_trace_site_at((uint32_t)number);
    if (site != NULL && event == PM_HOOK_ENTER) {
        return (jlong)enter(jni, site);
    }
    if (site != NULL && start != NOT_TIMED) {
        leave(jni, site, (uint64_t)start, event == PM_HOOK_THROW);
    }
    return NOT_TIMED;
}

static jclass define_class(JNIEnv *jni) {
    pm_buffer bytes = {0};
    pm_class_write_hooks(&bytes);
    jclass defined = bytes.failed ? NULL
                                  : (*jni)->DefineClass(jni, PM_HOOKS_CLASS, NULL,
                                                        (jbyte *)bytes.bytes, (jsize)bytes.size);
    pm_buffer_free(&bytes);
    const JNINativeMethod native = {PM_HOOK_NATIVE, (void *)hook};
    if (defined == NULL || (*jni)->RegisterNatives(jni, defined, &native, 1) != JNI_OK) {
        return NULL;
    }
    // This initialises the class now, rather than in the middle of a traced call.
    is_on = (*jni)->GetStaticFieldID(jni, defined, PM_HOOKS_ON);
    return is_on != NULL ? (*jni)->NewGlobalRef(jni, defined) : NULL;
}

static bool find_for_name(JNIEnv *jni) {
    jclass found = (*jni)->FindClass(jni, "java/lang/Class");
    class_class = found != NULL ? (*jni)->NewGlobalRef(jni, found) : NULL;
    for_name = class_class != NULL
                   ? (*jni)->GetStaticMethodID(
                         jni, class_class, "forName",
                         "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;")
                   : NULL;
    return for_name != NULL;
}

bool pm_hooks_define(jvmtiEnv *jvmti, JNIEnv *jni) {
    if (hooks == NULL && (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        if (find_for_name(jni) && pthread_key_create(&muted, NULL) == 0) {
            pm_callers_init(jvmti, jni);
            pm_ticks_init();
            hooks = define_class(jni);
        }
        (*jni)->ExceptionClear(jni);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    return hooks != NULL;
}

void pm_hooks_switch(JNIEnv *jni, bool on) {
    if (hooks != NULL) {
        (*jni)->SetStaticBooleanField(jni, hooks, is_on, on);
    }
}

// Only the boot loader may define classes of `java.*`, so whichever is found is the right one.
static bool loader_finds(JNIEnv *jni, jobject loader, const char *class_name) {
    jstring name = (*jni)->NewStringUTF(jni, class_name);
    if (name != NULL) {
        (*jni)->CallStaticObjectMethod(jni, class_class, for_name, name, JNI_FALSE, loader);
    }
    bool found = !(*jni)->ExceptionCheck(jni);
    (*jni)->ExceptionClear(jni);
    return found;
}

// The JVM remembers each answer, so that rewritten code need not run the loader.
bool pm_hooks_are_visible(JNIEnv *jni, jobject loader) {
    if (loader == NULL) {
        return true;
    }
    bool has_muted = mute();
    bool visible = loader_finds(jni, loader, PM_HOOKS_DOTTED) &&
                   loader_finds(jni, loader, "java.lang.Throwable") &&
                   loader_finds(jni, loader, "java.lang.StackOverflowError");
    if (has_muted) {
        unmute();
    }
    return visible;
}
