// Another JVMTI agent. It asks for CompiledMethodLoad events and does nothing with them, which is
// the least that any such agent costs. With the option `meter` it asks for none, and at exit prints
// the CPU time of the thread that delivers them. With `redefine` it also serves Turmoil.redefine.
// With `stall` it holds up the JVM's queue of events for good.
#include <glob.h>
#include <jvmti.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static jvmtiEnv *environment;
static bool stalls;

JNIEXPORT jint JNICALL Java_Turmoil_redefine(JNIEnv *jni, jclass turmoil, jclass type,
                                             jbyteArray content) {
    (void)turmoil;
    jbyte *bytes = (*jni)->GetByteArrayElements(jni, content, NULL);
    jvmtiClassDefinition definition = {type, (*jni)->GetArrayLength(jni, content),
                                       (const unsigned char *)bytes};
    jvmtiError error = (*environment)->RedefineClasses(environment, 1, &definition);
    (*jni)->ReleaseByteArrayElements(jni, content, bytes, JNI_ABORT);
    return (jint)error;
}

static bool is(const char *options, const char *option) {
    return options != NULL && strcmp(options, option) == 0;
}

static void JNICALL on_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code,
                            jint map_length, const jvmtiAddrLocationMap *map, const void *info) {
    (void)jvmti, (void)method, (void)size, (void)code, (void)map_length, (void)map, (void)info;
    if (stalls) {
        for (;;) {
            pause();
        }
    }
}

static void read_line(const char *task, const char *file, char *line, int size) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", task, file);
    FILE *stream = fopen(path, "re");
    if (stream == NULL || fgets(line, size, stream) == NULL) {
        line[0] = '\0';
    }
    if (stream != NULL) {
        fclose(stream);
    }
}

static void JNICALL on_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    glob_t tasks = {0};
    glob("/proc/self/task/*", 0, NULL, &tasks);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char line[256];
        read_line(tasks.gl_pathv[i], "comm", line, sizeof line);
        if (strcmp(line, "Service Thread\n") == 0) {
            read_line(tasks.gl_pathv[i], "schedstat", line, sizeof line);
            fprintf(stderr, "service thread nanoseconds: %lld\n", strtoll(line, NULL, 10));
        }
    }
    globfree(&tasks);
}

// Has the JVM list its classes and replay its code, which is the least that an attach costs.
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    (void)options, (void)reserved;
    jvmtiEnv *jvmti = NULL;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        return JNI_ERR;
    }
    jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_load};
    (*jvmti)->AddCapabilities(jvmti, &capabilities);
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
    jint count = 0;
    jclass *classes = NULL;
    (*jvmti)->GetLoadedClasses(jvmti, &count, &classes);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
    jvmtiError error = (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    (*jvmti)->DisposeEnvironment(jvmti);
    return (jint)error;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    jvmtiEnv *jvmti = NULL;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        return JNI_ERR;
    }
    environment = jvmti;
    stalls = is(options, "stall");
    jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1,
                                      .can_redefine_classes = is(options, "redefine")};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_load, .VMDeath = on_death};
    jvmtiEvent event =
        is(options, "meter") ? JVMTI_EVENT_VM_DEATH : JVMTI_EVENT_COMPILED_METHOD_LOAD;
    (*jvmti)->AddCapabilities(jvmti, &capabilities);
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    return (jint)(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL);
}
