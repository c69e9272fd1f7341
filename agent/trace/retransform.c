#include "retransform.h"

#include "exclusions.h"
#include "keys.h"
#include "now.h"
#include "transform.h"

#include <stdio.h>

enum { MAX_GROUP = 32, LOCAL_REFERENCES = 16, REASON_SIZE = 128 };

static const struct timespec load_time = {.tv_nsec = 20 * PM_MILLISECOND};

typedef struct {
    jvmtiEnv *jvmti;
    JNIEnv *jni;
    const pm_patterns *changed;
    pm_keys seen; // the classes that have been considered
    // Both hold global references. A class that is not linked yet does not show its methods.
    pm_buffer linked, unlinked;
} selection;

static void release(const selection *self, void *memory) {
    (*self->jvmti)->Deallocate(self->jvmti, memory);
}

// The name within a signature; empty for arrays and primitive types.
static pm_class_text name_in(const char *signature) {
    bool named = signature != NULL && signature[0] == 'L';
    return named ? (pm_class_text){signature + 1, strlen(signature) - 2} : pm_class_text_of("");
}

// Returns whether a method matches. With a refusal, reports it for each that does.
static bool visit_methods(const selection *self, jclass type, pm_class_text class_name,
                          const char *refusal) {
    jvmtiEnv *jvmti = self->jvmti;
    jint count = 0;
    jmethodID *methods = NULL;
    if ((*jvmti)->GetClassMethods(jvmti, type, &count, &methods) != JVMTI_ERROR_NONE) {
        return false;
    }
    bool any = false;
    for (jint i = 0; i < count; i++) {
        char *name = NULL;
        char *descriptor = NULL;
        jint access = 0;
        if ((*jvmti)->GetMethodName(jvmti, methods[i], &name, &descriptor, NULL) ==
                JVMTI_ERROR_NONE &&
            pm_patterns_match(self->changed, class_name, pm_class_text_of(name)) != PM_CHOSEN_NOT) {
            any = true;
            if (refusal != NULL) {
                (*jvmti)->GetMethodModifiers(jvmti, methods[i], &access);
                pm_class_method method = {class_name, pm_class_text_of(name),
                                          pm_class_text_of(descriptor), .access = (uint32_t)access};
                pm_transform_refuse(&method, refusal);
            }
        }
        release(self, name);
        release(self, descriptor);
    }
    release(self, methods);
    return any;
}

static void keep(const selection *self, pm_buffer *list, jclass type) {
    jclass kept = pm_buffer_reserve(list, sizeof(jclass))
                      ? (*self->jni)->NewGlobalRef(self->jni, type)
                      : NULL;
    pm_buffer_add(list, &kept, kept != NULL ? sizeof(jclass) : 0);
    list->failed |= kept == NULL;
}

static void forget(const selection *self, pm_buffer *list) {
    for (size_t i = 0; i < list->size / sizeof(jclass); i++) {
        (*self->jni)->DeleteGlobalRef(self->jni, ((jclass *)list->bytes)[i]);
    }
    pm_buffer_free(list);
}

// Classes of one name are told apart by their identity hash.
static bool is_new(selection *self, jclass type, pm_class_text name) {
    jint hash = 0;
    (*self->jvmti)->GetObjectHashCode(self->jvmti, type, &hash);
    pm_buffer key = {0};
    pm_buffer_add(&key, &hash, sizeof hash);
    pm_buffer_add(&key, name.at, name.size);
    uint32_t *times = key.failed ? NULL : pm_keys_add(&self->seen, key.bytes, key.size);
    pm_buffer_free(&key);
    return times == NULL || ++*times == 1;
}

static void consider(selection *self, jclass type, pm_class_text name) {
    jvmtiEnv *jvmti = self->jvmti;
    if (name.size == 0 || pm_class_is_generated(name) ||
        !pm_patterns_match_class(self->changed, name) || !is_new(self, type, name)) {
        return;
    }
    jint status = 0;
    jboolean modifiable = JNI_FALSE;
    (*jvmti)->GetClassStatus(jvmti, type, &status);
    (*jvmti)->IsModifiableClass(jvmti, type, &modifiable);
    if ((status & JVMTI_CLASS_STATUS_ERROR) != 0) {
        visit_methods(self, type, name, "its class failed to initialise");
    } else if (!modifiable) {
        visit_methods(self, type, name, "the JVM does not let agents change its class");
    } else if ((status & JVMTI_CLASS_STATUS_PREPARED) == 0) {
        keep(self, &self->unlinked, type);
    } else if (visit_methods(self, type, name, NULL)) {
        keep(self, &self->linked, type);
    }
}

static void select_classes(selection *self) {
    jvmtiEnv *jvmti = self->jvmti;
    JNIEnv *jni = self->jni;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        self->linked.failed = true;
        return;
    }
    jint count = 0;
    jclass *types = NULL;
    self->linked.failed = (*jvmti)->GetLoadedClasses(jvmti, &count, &types) != JVMTI_ERROR_NONE;
    // The references exist already. This tells -Xcheck:jni that they are meant to.
    (*jni)->EnsureLocalCapacity(jni, count + LOCAL_REFERENCES);
    (*jni)->ExceptionClear(jni);
    for (jint i = 0; i < count; i++) {
        char *signature = NULL;
        (*jvmti)->GetClassSignature(jvmti, types[i], &signature, NULL);
        consider(self, types[i], name_in(signature));
        release(self, signature);
    }
    release(self, types);
    (*jni)->PopLocalFrame(jni, NULL);
}

static void report_rejection(const selection *self, jclass type, jvmtiError error) {
    jvmtiEnv *jvmti = self->jvmti;
    char *signature = NULL;
    char *error_name = NULL;
    char reason[REASON_SIZE];
    (*jvmti)->GetClassSignature(jvmti, type, &signature, NULL);
    (*jvmti)->GetErrorName(jvmti, error, &error_name);
    (void)snprintf(reason, sizeof reason, "the JVM refused to change its class (%s)",
                   error_name != NULL ? error_name : "unknown error");
    visit_methods(self, type, name_in(signature), reason);
    release(self, error_name);
    release(self, signature);
}

// Each call stops the JVM once, for a time that grows with its classes, and changes all of them or
// none. So they go in groups, and in ever smaller ones where that fails.
static bool retransform_all(const selection *self, const pm_buffer *list) {
    const jclass *types = (const jclass *)list->bytes;
    size_t count = list->size / sizeof(jclass);
    bool all = !list->failed;
    for (size_t done = 0, group = MAX_GROUP; done < count;) {
        group = group < count - done ? group : count - done;
        jvmtiError error =
            (*self->jvmti)->RetransformClasses(self->jvmti, (jint)group, types + done);
        if (error == JVMTI_ERROR_WRONG_PHASE) {
            break;
        }
        if (error != JVMTI_ERROR_NONE && group > 1) {
            group /= 2;
            continue;
        }
        if (error != JVMTI_ERROR_NONE) {
            report_rejection(self, types[done], error);
            all = false;
        }
        done += group;
        group = 2 * group < MAX_GROUP ? 2 * group : MAX_GROUP;
    }
    return all;
}

static bool retransform_new_classes(selection *self) {
    select_classes(self);
    bool all = retransform_all(self, &self->linked);
    retransform_all(self, &self->unlinked);
    forget(self, &self->linked);
    forget(self, &self->unlinked);
    return all;
}

// A class that is being defined while the patterns change has seen the old ones, and is not listed
// as loaded yet. A second look, a moment later, finds it.
bool pm_retransform(jvmtiEnv *jvmti, JNIEnv *jni, const pm_patterns *changed, bool others_run) {
    selection self = {jvmti, jni, .changed = changed};
    bool all = retransform_new_classes(&self);
    if (others_run) {
        nanosleep(&load_time, NULL);
        all &= retransform_new_classes(&self);
    }
    pm_keys_clear(&self.seen);
    return all;
}
