// The native methods of HardFrames.java.
#include <jvmti.h>
#include <signal.h>
#include <time.h>

static volatile jlong sink;

static void spin(int count) {
    for (int i = 0; i < count; i++) {
        sink = sink + i;
    }
}

JNIEXPORT jlong JNICALL Java_HardFrames_cpuMillis(JNIEnv *jni, jclass type) {
    (void)jni;
    (void)type;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

JNIEXPORT jlong JNICALL Java_HardFrames_down(JNIEnv *jni, jclass type, jint depth) {
    spin(300);
    jmethodID up = (*jni)->GetStaticMethodID(jni, type, "up", "(I)J");
    return (*jni)->CallStaticLongMethod(jni, type, up, depth) + 1;
}

static void spinning_handler(int number) {
    (void)number;
    spin(100000);
}

JNIEXPORT void JNICALL Java_HardFrames_spinInSignalHandler(JNIEnv *jni, jclass type) {
    (void)jni;
    (void)type;
    struct sigaction action = {.sa_handler = spinning_handler};
    sigaction(SIGUSR1, &action, NULL);
    (void)raise(SIGUSR1);
}

// Acts as another agent would. Returns JVMTI's error code.
JNIEXPORT jint JNICALL Java_HardFrames_redefineClass(JNIEnv *jni, jclass owner, jclass type,
                                                     jbyteArray bytes) {
    (void)owner;
    JavaVM *vm = NULL;
    jvmtiEnv *jvmti = NULL;
    (*jni)->GetJavaVM(jni, &vm);
    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_redefine_classes = 1});
    jbyte *elements = (*jni)->GetByteArrayElements(jni, bytes, NULL);
    jvmtiClassDefinition definition = {type, (*jni)->GetArrayLength(jni, bytes),
                                       (const unsigned char *)elements};
    jvmtiError error = (*jvmti)->RedefineClasses(jvmti, 1, &definition);
    (*jni)->ReleaseByteArrayElements(jni, bytes, elements, JNI_ABORT);
    return (jint)error;
}
