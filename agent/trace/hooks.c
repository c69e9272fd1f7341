#include "hooks.h"

#include "callers.h"
#include "now.h"

#include <pthread.h>

enum { LOCAL_REFERENCES = 16, NOT_TIMED = 0 };

static jclass hooks, class_class;
static jmethodID for_name;

// Set on a thread while the agent runs Java code on it. Those calls are not the program's, and
// tracing them could recurse.
static pthread_key_t muted;

static uint64_t enter(JNIEnv *jni, const pm_site *site) {
    if (pthread_getspecific(muted) != NULL) {
        return NOT_TIMED;
    }
    if (PM_PROBE_ENABLED(method_entry)) {
        pm_probe_method_entry(&site->method);
    }
    pm_tally_count_start(site, jni);
    return pm_now();
}

static void leave(JNIEnv *jni, const pm_site *site, uint64_t start, bool threw) {
    uint64_t end = pm_now();
    if (PM_PROBE_ENABLED(method_return)) {
        pm_probe_method_return(&site->method, end - start, threw);
    }
    unsigned wanted_by = pm_tally_count_end(site, jni, start, end, threw);
    if (wanted_by != 0 && pthread_setspecific(muted, jni) == 0) {
        pm_callers_record(jni, &(pm_tally_call){wanted_by, site, start, end, {0}});
        pthread_setspecific(muted, NULL);
    }
}

// The method is public, so any code can call it with any arguments.
static jlong JNICALL hook(JNIEnv *jni, jclass type, jint number, jint event, jlong start) {
    (void)type;
    const pm_site *site = pm_site_at((uint32_t)number);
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
    const JNINativeMethod native = {PM_HOOK, (void *)hook};
    // Looking up the method initialises the class now, rather than in the middle of a traced call.
    bool ready = defined != NULL && (*jni)->RegisterNatives(jni, defined, &native, 1) == JNI_OK &&
                 (*jni)->GetStaticMethodID(jni, defined, PM_HOOK) != NULL;
    return ready ? (*jni)->NewGlobalRef(jni, defined) : NULL;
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
            hooks = define_class(jni);
        }
        (*jni)->ExceptionClear(jni);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    return hooks != NULL;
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
    void *before = pthread_getspecific(muted);
    pthread_setspecific(muted, jni);
    bool visible = loader_finds(jni, loader, PM_HOOKS_DOTTED) &&
                   loader_finds(jni, loader, "java.lang.Throwable") &&
                   loader_finds(jni, loader, "java.lang.StackOverflowError");
    pthread_setspecific(muted, before);
    return visible;
}
