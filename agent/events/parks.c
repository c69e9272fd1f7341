#include "parks.h"

#include "hotspot/natives.h"
#include "java.h"
#include "now.h"

#include <stdatomic.h>

#define PARK "park", "(ZJ)V"

typedef void JNICALL park_function(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time);

// The JVM prints a warning when a method of the JDK is bound again, unless the caller's caller is a
// class of the boot loader (jni_RegisterNatives). So this one is defined there:
//
//     final class PerfmapParks { static native void bind(); static void run() { bind(); } }
static const char binder_bytes[] =
    "\xca\xfe\xba\xbe\0\0\0\x32\0\x0b"       // version 50, and ten constants:
    "\1\0\x0cPerfmapParks\7\0\1"             // 1, 2: this class
    "\1\0\x10java/lang/Object\7\0\3"         // 3, 4: its superclass
    "\1\0\4bind\1\0\3run\1\0\3()V"           // 5, 6, 7
    "\x0c\0\5\0\7\x0a\0\2\0\x08"             // 8, 9: bind()
    "\1\0\4Code"                             // 10
    "\0\x30\0\2\0\4\0\0\0\0\0\2"             // final; no interfaces or fields; two methods
    "\1\x08\0\5\0\7\0\0"                     // static native bind
    "\0\x08\0\6\0\7\0\1\0\x0a\0\0\0\x10"     // static run, with code:
    "\0\0\0\0\0\0\0\4\xb8\0\x09\xb1\0\0\0\0" // invokestatic 9; return
    "\0\0";

static jclass unsafe_class, binder_class;
static jmethodID park_method, run_method;
static park_function *function_to_bind;
static _Atomic(park_function *) jvm_park;
static _Atomic(pm_park_observer *) current_observer;

static void JNICALL timed_park(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time) {
    uint64_t start = pm_now();
    park_function *park = jvm_park;
    park(jni, unsafe, absolute, time);
    pm_park_observer *observer = current_observer;
    if (observer != NULL) {
        observer(jni, start);
    }
}

static void JNICALL bind(JNIEnv *jni, jclass binder) {
    (void)binder;
    const JNINativeMethod method = {PARK, (void *)function_to_bind};
    (*jni)->RegisterNatives(jni, unsafe_class, &method, 1);
}

static void define_binder(JNIEnv *jni) {
    const JNINativeMethod method = {"bind", "()V", (void *)bind};
    jclass defined = (*jni)->DefineClass(jni, "PerfmapParks", NULL, (const jbyte *)binder_bytes,
                                         sizeof binder_bytes - 1);
    if (defined != NULL && (*jni)->RegisterNatives(jni, defined, &method, 1) == JNI_OK) {
        binder_class = (*jni)->NewGlobalRef(jni, defined);
        run_method = (*jni)->GetStaticMethodID(jni, defined, "run", "()V");
    }
}

static bool prepare(JNIEnv *jni) {
    if (unsafe_class == NULL) {
        unsafe_class = pm_java_find_class(jni, "jdk.internal.misc.Unsafe");
    }
    if (unsafe_class == NULL) {
        unsafe_class = pm_java_find_class(jni, "sun.misc.Unsafe");
    }
    if (unsafe_class != NULL && park_method == NULL) {
        park_method = (*jni)->GetMethodID(jni, unsafe_class, PARK);
    }
    if (park_method != NULL && binder_class == NULL) {
        define_binder(jni);
    }
    (*jni)->ExceptionClear(jni);
    return run_method != NULL;
}

static bool bind_park(JNIEnv *jni, park_function *function) {
    function_to_bind = function;
    (*jni)->CallStaticVoidMethod(jni, binder_class, run_method);
    bool bound = !(*jni)->ExceptionCheck(jni);
    (*jni)->ExceptionClear(jni);
    return bound;
}

// Another profiler may have bound the method too, before or since. Its binding is left in force.
bool pm_parks_observe(jvmtiEnv *jvmti, JNIEnv *jni, pm_park_observer *observer) {
    if (observer == current_observer) {
        return observer != NULL;
    }
    park_function *present =
        prepare(jni) ? (park_function *)pm_hotspot_native_function(jvmti, jni, park_method) : NULL;
    if (observer == NULL) {
        current_observer = NULL;
        if (present == timed_park) {
            bind_park(jni, jvm_park);
        }
        return false;
    }
    // Once, because a later binding may lead back here.
    if (jvm_park == NULL) {
        jvm_park = present;
    }
    bool timed = present != NULL &&
                 (present == timed_park || (present == jvm_park && bind_park(jni, timed_park)));
    current_observer = timed ? observer : NULL;
    return timed;
}
