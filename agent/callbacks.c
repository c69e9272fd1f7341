#include "callbacks.h"

#include "hotspot/hotspot.h"
#include "log.h"
#include "now.h"
#include "pauses.h"
#include "probes.h"
#include "recording.h"
#include "release.h"

static const jvmtiEvent code_events[] = {
    JVMTI_EVENT_VM_INIT,
    JVMTI_EVENT_VM_DEATH,
    JVMTI_EVENT_COMPILED_METHOD_UNLOAD, // before loads, so that no load misses its unload
    JVMTI_EVENT_COMPILED_METHOD_LOAD,
    JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
    0,
};

static const jvmtiEvent program_events[] = {
    JVMTI_EVENT_CLASS_PREPARE,
    JVMTI_EVENT_THREAD_END,
    JVMTI_EVENT_THREAD_START,
    JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
    JVMTI_EVENT_GARBAGE_COLLECTION_START,
    0,
};

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *start,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *compile_info) {
    (void)jvmti, (void)map_length, (void)map;
    pm_code_report code = {
        .start = (uintptr_t)start, .size = (uint32_t)size, .method = method, .time = pm_now()};
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        code.seen = pm_agent_recording_seen(recording);
        pm_agent_recording_add_method(recording, code, start, compile_info);
    }
    pm_agent_recording_release(recording);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID method, const void *start) {
    (void)jvmti;
    uint64_t time = pm_now();
    pm_probe_method_unloaded(start);
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        pm_codes_unload(recording->codes, method, (uintptr_t)start, time);
    }
    pm_agent_recording_release(recording);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *start, jint size) {
    (void)jvmti;
    pm_code_report code = {.start = (uintptr_t)start,
                           .size = size > 0 ? (uint32_t)size : 0,
                           .name = name != NULL ? name : "",
                           .time = pm_now()};
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        code.seen = pm_agent_recording_seen(recording);
        pm_agent_recording_add_stub(recording, code, start);
    }
    pm_agent_recording_release(recording);
}

static void record_class(JNIEnv *jni, jclass type) {
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        pm_methods_add_class(recording->methods, jni, type, PM_SEEN_EVENT);
    }
    pm_agent_recording_release(recording);
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass type) {
    (void)jvmti, (void)thread;
    record_class(jni, type);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    char *name = pm_thread_name(jvmti, jni, thread);
    if (name != NULL && PM_PROBE_ENABLED(thread_start)) {
        pm_probe_thread_start(name);
    }
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        pm_threads_start(recording->threads, jni, thread, name);
    }
    pm_agent_recording_release(recording);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    char *name = pm_thread_name(jvmti, jni, thread);
    if (name != NULL && PM_PROBE_ENABLED(thread_end)) {
        pm_probe_thread_end(name);
    }
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        pm_threads_end(recording->threads, name);
    }
    pm_agent_recording_release(recording);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

static void JNICALL on_collection_start(jvmtiEnv *jvmti) {
    (void)jvmti;
    pm_probe_gc_begin();
    pm_pauses_begin();
}

static void JNICALL on_collection_finish(jvmtiEnv *jvmti) {
    (void)jvmti;
    pm_pauses_end();
    pm_probe_gc_end();
}

static jvmtiError add_capabilities(jvmtiEnv *jvmti) {
    const jvmtiCapabilities capabilities = {.can_generate_compiled_method_load_events = 1,
                                            .can_generate_garbage_collection_events = 1,
                                            .can_get_bytecodes = 1,
                                            .can_get_line_numbers = 1,
                                            .can_get_source_file_name = 1};
    return (*jvmti)->AddCapabilities(jvmti, &capabilities);
}

// JDK 8 gives up class-data sharing when an agent adds any capability in Agent_OnLoad, and under
// -Xshare:on it refuses to start. There they wait for VMInit, whose replay makes up for it.
static bool must_wait_for_capabilities(jvmtiEnv *jvmti) {
    return pm_release_of(jvmti) == 8 && pm_hotspot_shares_classes();
}

jvmtiEnv *pm_callbacks_connect(JavaVM *vm, jvmtiEventVMInit on_init, jvmtiEventVMDeath on_death) {
    const jvmtiEventCallbacks callbacks = {.VMInit = on_init,
                                           .VMDeath = on_death,
                                           .CompiledMethodLoad = on_method_load,
                                           .CompiledMethodUnload = on_method_unload,
                                           .DynamicCodeGenerated = on_stub,
                                           .ClassPrepare = on_class_prepare,
                                           .ThreadStart = on_thread_start,
                                           .ThreadEnd = on_thread_end,
                                           .GarbageCollectionStart = on_collection_start,
                                           .GarbageCollectionFinish = on_collection_finish};
    jvmtiEnv *jvmti = NULL;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        pm_log("this JVM has no JVMTI, so nothing is recorded");
        return NULL;
    }
    jvmtiError error =
        must_wait_for_capabilities(jvmti) ? JVMTI_ERROR_NONE : add_capabilities(jvmti);
    if (error == JVMTI_ERROR_NONE) {
        error = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    }
    if (error != JVMTI_ERROR_NONE) {
        pm_log(
            "this JVM does not report its compiled code (JVMTI error %d), so nothing is recorded",
            (int)error);
        (*jvmti)->DisposeEnvironment(jvmti);
        return NULL;
    }
    return jvmti;
}

static void set_mode(jvmtiEnv *jvmti, jvmtiEventMode mode, const jvmtiEvent *events) {
    for (; *events != 0; events++) {
        (*jvmti)->SetEventNotificationMode(jvmti, mode, *events, NULL);
    }
}

void pm_callbacks_follow_code(jvmtiEnv *jvmti) {
    set_mode(jvmti, JVMTI_ENABLE, code_events);
}

void pm_callbacks_prepare(jvmtiEnv *jvmti) {
    if (must_wait_for_capabilities(jvmti)) {
        add_capabilities(jvmti);
        pm_callbacks_follow_code(jvmti);
    }
}

void pm_callbacks_follow_program(jvmtiEnv *jvmti) {
    pm_hotspot_watch_redefinitions(jvmti, record_class);
    set_mode(jvmti, JVMTI_ENABLE, program_events);
}

void pm_callbacks_stop(jvmtiEnv *jvmti) {
    pm_hotspot_watch_redefinitions(jvmti, NULL);
    set_mode(jvmti, JVMTI_DISABLE, program_events);
    set_mode(jvmti, JVMTI_DISABLE, code_events);
}
