// JVMTI cannot discard compiled code, but retransforming a class, even to the same bytes, discards
// all code that holds one of its methods. So for each piece of hot code that lacks hints this picks
// one class with a method in it, and never one with a frame that would stay interpreted.
#include "recompile.h"

#include "compiled.h"
#include "hot_methods.h"
#include "hotspot/methods.h"
#include "long_frames.h"
#include "recording.h"
#include "trace/exclusions.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    METHODS_PER_CODE = 16, // the first that its records name, the outermost first
    CANDIDATE_LIMIT = 512, // classes that are checked for long frames
    CLASS_LIMIT = 64,      // that are retransformed: each takes time in a pause, and Metaspace
    CLASSES_PER_PAUSE = 8,
    LOCAL_REFERENCES = 16,
};

typedef struct {
    uintptr_t heat; // of its hottest method
    uint32_t count;
    jmethodID methods[METHODS_PER_CODE];
} hot_code;

// Load events of new code come on other threads meanwhile, and touch only `thread`.
static struct {
    _Atomic uintptr_t thread;
    pm_pointer_table hot_methods;
    pm_buffer codes; // hot_code
} survey;

static void add_method(hot_code *code, jmethodID method) {
    uintptr_t heat = (uintptr_t)pm_pointer_table_get(&survey.hot_methods, (uintptr_t)method);
    code->heat = heat > code->heat ? heat : code->heat;
    for (uint32_t i = 0; i < code->count; i++) {
        if (code->methods[i] == method) {
            return;
        }
    }
    if (method != NULL && code->count < METHODS_PER_CODE) {
        code->methods[code->count++] = method;
    }
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *start,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *compile_info) {
    (void)jvmti, (void)map_length, (void)map;
    if (survey.thread != (uintptr_t)pthread_self()) {
        return;
    }
    pm_compiled compiled = pm_compiled_of(NULL, NULL, start, size, compile_info);
    if (pm_compiled_has_hints(&compiled)) {
        return;
    }
    hot_code code = {0};
    add_method(&code, method);
    for (uint32_t record = 0; record < compiled.stack_count; record++) {
        const PCStackInfo *stack = &compiled.stacks[record];
        for (jint i = stack->numstackframes - 1; i >= 0; i--) {
            add_method(&code, stack->methods[i]);
        }
    }
    pm_buffer_add(&survey.codes, &code, code.heat > 0 ? sizeof code : 0);
}

static int compare_heat(const void *left, const void *right) {
    uintptr_t a = ((const hot_code *)left)->heat;
    uintptr_t b = ((const hot_code *)right)->heat;
    return (a < b) - (a > b);
}

// Fills `survey.codes`, the hottest first, and returns how many there are.
static size_t find_hot_code(jvmtiEnv *jvmti, JNIEnv *jni) {
    pm_hot_methods_find(jvmti, jni, &survey.hot_methods);
    survey.thread = (uintptr_t)pthread_self();
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD,
                                       NULL);
    survey.thread = 0;
    pm_pointer_table_free(&survey.hot_methods);
    size_t count = survey.codes.size / sizeof(hot_code);
    if (count > 0) {
        qsort(survey.codes.bytes, count, sizeof(hot_code), compare_heat);
    }
    return count;
}

typedef struct {
    jvmtiEnv *jvmti;
    JNIEnv *jni;
    jclass types[CANDIDATE_LIMIT]; // local references
    jmethodID long_frames[CANDIDATE_LIMIT];
    bool is_chosen[CANDIDATE_LIMIT];
    size_t count;
    pm_pointer_table by_method; // to its class's place in `types`
} candidates;

// Every thread has frames of these two.
static bool may_retransform(jvmtiEnv *jvmti, jclass type) {
    jboolean modifiable = JNI_FALSE;
    char *signature = NULL;
    (*jvmti)->IsModifiableClass(jvmti, type, &modifiable);
    (*jvmti)->GetClassSignature(jvmti, type, &signature, NULL);
    bool may = modifiable && signature != NULL && strcmp(signature, "Ljava/lang/Object;") != 0 &&
               strcmp(signature, "Ljava/lang/Thread;") != 0 &&
               !pm_class_is_generated((pm_class_text){signature + 1, strlen(signature) - 2});
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    return may;
}

static void add_candidate(candidates *all, jmethodID method) {
    JNIEnv *jni = all->jni;
    jclass type = NULL;
    if (pm_pointer_table_get(&all->by_method, (uintptr_t)method) != NULL ||
        (*all->jvmti)->GetMethodDeclaringClass(all->jvmti, method, &type) != JVMTI_ERROR_NONE) {
        return;
    }
    size_t place = 0;
    while (place < all->count && !(*jni)->IsSameObject(jni, all->types[place], type)) {
        place++;
    }
    if (place == all->count && place < CANDIDATE_LIMIT && may_retransform(all->jvmti, type)) {
        all->types[all->count++] = type;
    } else {
        (*jni)->DeleteLocalRef(jni, type);
    }
    if (place < all->count) {
        pm_pointer_table_set(&all->by_method, (uintptr_t)method, &all->types[place]);
    }
}

// The class to add to those chosen so that `code` is discarded; null when none is needed, or safe.
static jclass choose_for(candidates *all, const hot_code *code) {
    const jclass *choice = NULL;
    for (uint32_t i = 0; i < code->count; i++) {
        const jclass *type = pm_pointer_table_get(&all->by_method, (uintptr_t)code->methods[i]);
        if (type != NULL && all->is_chosen[type - all->types]) {
            return NULL;
        }
        if (type != NULL && choice == NULL && all->long_frames[type - all->types] == NULL) {
            choice = type;
        }
    }
    if (choice == NULL) {
        return NULL;
    }
    all->is_chosen[choice - all->types] = true;
    return *choice;
}

// One class that the JVM refuses fails its whole group.
static void retransform(jvmtiEnv *jvmti, const jclass *types, size_t count) {
    for (size_t done = 0; done < count; done += CLASSES_PER_PAUSE) {
        size_t group = count - done < CLASSES_PER_PAUSE ? count - done : CLASSES_PER_PAUSE;
        if ((*jvmti)->RetransformClasses(jvmti, (jint)group, types + done) == JVMTI_ERROR_NONE) {
            continue;
        }
        for (size_t i = 0; i < group; i++) {
            (*jvmti)->RetransformClasses(jvmti, 1, types + done + i);
        }
    }
}

static void discard_hot_code(jvmtiEnv *jvmti, JNIEnv *jni) {
    size_t count = find_hot_code(jvmti, jni);
    const hot_code *codes = (const hot_code *)survey.codes.bytes;
    candidates *all = count > 0 ? calloc(1, sizeof *all) : NULL;
    if (all != NULL) {
        all->jvmti = jvmti;
        all->jni = jni;
        for (const hot_code *code = codes; code < codes + count; code++) {
            for (uint32_t i = 0; i < code->count; i++) {
                add_candidate(all, code->methods[i]);
            }
        }
        bool is_known = pm_long_frames_find(jvmti, jni, all->types, all->count, PM_PACED_BY_WAITS,
                                            all->long_frames);
        jclass chosen[CLASS_LIMIT];
        size_t chosen_count = 0;
        for (size_t i = 0; is_known && i < count && chosen_count < CLASS_LIMIT; i++) {
            chosen[chosen_count] = choose_for(all, &codes[i]);
            chosen_count += chosen[chosen_count] != NULL;
        }
        retransform(jvmti, chosen, chosen_count);
        pm_pointer_table_free(&all->by_method);
    }
    free(all);
    pm_buffer_free(&survey.codes);
}

// Where HotSpot does not know what code holds, any class will do. Void has no code that ever runs.
static void discard_all_code(jvmtiEnv *jvmti, JNIEnv *jni) {
    jclass type = (*jni)->FindClass(jni, "java/lang/Void");
    if (type != NULL && (*jvmti)->RetransformClasses(jvmti, 1, &type) == JVMTI_ERROR_NONE) {
        pm_hotspot_note_dependencies_recorded();
    }
}

// It is made once, because HotSpot never frees all of one.
static jvmtiEnv *environment_of(JavaVM *vm) {
    static jvmtiEnv *environment;
    jvmtiEnv *jvmti = NULL;
    if (environment != NULL || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        return environment;
    }
    const jvmtiCapabilities capabilities = {.can_retransform_classes = 1,
                                            .can_get_bytecodes = 1,
                                            .can_generate_compiled_method_load_events = 1};
    const jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_method_load};
    if ((*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE &&
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE) {
        environment = jvmti;
    } else {
        (*jvmti)->DisposeEnvironment(jvmti);
    }
    return environment;
}

bool pm_recompile(JavaVM *vm, JNIEnv *jni) {
    if (!pm_agent_recording_has_missed_compilations()) {
        return true;
    }
    jvmtiEnv *jvmti = environment_of(vm);
    if (jvmti == NULL ||
        (*jni)->PushLocalFrame(jni, CANDIDATE_LIMIT + LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    if (pm_hotspot_may_discard_all_code()) {
        discard_all_code(jvmti, jni);
    } else {
        discard_hot_code(jvmti, jni);
    }
    (*jni)->ExceptionClear(jni);
    (*jni)->PopLocalFrame(jni, NULL);
    return true;
}
