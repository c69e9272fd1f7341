#include "retransform.h"

#include "exclusions.h"
#include "hotspot/methods.h"
#include "keys.h"
#include "listing.h"
#include "long_frames.h"
#include "now.h"
#include "transform.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_GROUP = 32, PHRASE_SIZE = 400 };

static const struct timespec load_time = {.tv_nsec = 20 * PM_MILLISECOND};

typedef struct {
    jvmtiEnv *jvmti;
    JNIEnv *jni;
    const pm_class_change *change;
    pm_change_result result;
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
            pm_patterns_match(self->change->patterns, class_name, pm_class_text_of(name)) !=
                PM_CHOSEN_NOT) {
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
        !pm_patterns_match_class(self->change->patterns, name)) {
        return;
    }
    if ((self->change->restores && !pm_transform_has_rewritten(name)) ||
        !is_new(self, type, name)) {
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

static void visit_class(void *data, JNIEnv *jni, jclass type) {
    (void)jni;
    selection *self = data;
    char *signature = NULL;
    (*self->jvmti)->GetClassSignature(self->jvmti, type, &signature, NULL);
    consider(self, type, name_in(signature));
    release(self, signature);
}

static void refuse_class(const selection *self, jclass type, const char *reason) {
    char *signature = NULL;
    (*self->jvmti)->GetClassSignature(self->jvmti, type, &signature, NULL);
    visit_methods(self, type, name_in(signature), reason);
    release(self, signature);
}

static void report_rejection(const selection *self, jclass type, jvmtiError error) {
    char *error_name = NULL;
    char reason[PHRASE_SIZE];
    (*self->jvmti)->GetErrorName(self->jvmti, error, &error_name);
    (void)snprintf(reason, sizeof reason, "the JVM refused to change its class (%s)",
                   error_name != NULL ? error_name : "unknown error");
    refuse_class(self, type, reason);
    release(self, error_name);
}

static void say_left_rewritten(const selection *self, jclass type, const char *method) {
    char *signature = NULL;
    char phrase[PHRASE_SIZE];
    (*self->jvmti)->GetClassSignature(self->jvmti, type, &signature, NULL);
    pm_class_text name = name_in(signature);
    (void)snprintf(phrase, sizeof phrase,
                   "%.*s stays rewritten, with its hooks off: restoring it would leave the "
                   "long-running call of %s interpreted",
                   (int)name.size, name.at, method);
    for (char *slash = phrase; (slash = strchr(slash, '/')) != NULL;) {
        *slash = '.';
    }
    self->change->say(self->change->listener, phrase);
    release(self, signature);
}

static void report_long_frame(const selection *self, jclass type, jmethodID method) {
    char *name = NULL;
    (*self->jvmti)->GetMethodName(self->jvmti, method, &name, NULL, NULL);
    if (self->change->restores) {
        say_left_rewritten(self, type, name != NULL ? name : "?");
    } else {
        char reason[PHRASE_SIZE];
        (void)snprintf(reason, sizeof reason,
                       "changing its class would leave the long-running call of %s interpreted, "
                       "and many times slower",
                       name != NULL ? name : "?");
        refuse_class(self, type, reason);
    }
    release(self, name);
}

// Takes the classes with a long-running frame off the list; or all, when that cannot be told.
static void spare_long_frames(selection *self) {
    jclass *types = (jclass *)self->linked.bytes;
    size_t count = self->linked.size / sizeof(jclass);
    jmethodID *found = calloc(count + 1, sizeof(jmethodID));
    bool known = found != NULL &&
                 pm_long_frames_find(self->jvmti, self->jni, types, count, PM_PACED_BY_WORK, found);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (known && found[i] == NULL) {
            types[kept++] = types[i];
            continue;
        }
        if (known) {
            report_long_frame(self, types[i], found[i]);
        } else {
            report_rejection(self, types[i], JVMTI_ERROR_OUT_OF_MEMORY);
        }
        (*self->jni)->DeleteGlobalRef(self->jni, types[i]);
    }
    self->result.spared |= known && kept < count;
    self->result.rejected |= !known;
    self->linked.size = kept * sizeof(jclass);
    free(found);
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

static void retransform_new_classes(selection *self) {
    const pm_class_change *change = self->change;
    self->linked.failed |= !pm_listing_visit(self->jvmti, self->jni,
                                             (*self->jvmti)->GetLoadedClasses, visit_class, self);
    if (change->others_run && !change->forced) {
        spare_long_frames(self);
    }
    if (self->linked.size + self->unlinked.size > 0 && pm_hotspot_may_discard_all_code()) {
        change->say(change->listener, "HotSpot will now discard all compiled code, unless another "
                                      "agent has prepared it for changes "
                                      "to classes. The program runs slowly until it has warmed up "
                                      "again. This happens once in a JVM's life");
        pm_hotspot_note_dependencies_recorded();
    }
    self->result.rejected |= !retransform_all(self, &self->linked);
    retransform_all(self, &self->unlinked);
    forget(self, &self->linked);
    forget(self, &self->unlinked);
}

// A class that is being defined while the patterns change has seen the old ones, and is not listed
// as loaded yet. A second look, a moment later, finds it.
pm_change_result pm_retransform(jvmtiEnv *jvmti, JNIEnv *jni, const pm_class_change *change) {
    selection self = {jvmti, jni, .change = change};
    retransform_new_classes(&self);
    if (change->others_run) {
        nanosleep(&load_time, NULL);
        retransform_new_classes(&self);
    }
    pm_keys_clear(&self.seen);
    return self.result;
}
