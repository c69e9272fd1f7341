// Visits the objects that a JVMTI function lists as local references: classes, or threads.
#pragma once

#include <jvmti.h>
#include <stdbool.h>

typedef jvmtiError(JNICALL *pm_lister)(jvmtiEnv *jvmti, jint *count, jobject **objects);
typedef void pm_visitor(void *data, JNIEnv *jni, jobject object);

// False when the JVM gave no list.
static inline bool pm_listing_visit(jvmtiEnv *jvmti, JNIEnv *jni, pm_lister list, pm_visitor *visit,
                                    void *data) {
    // -Xcheck:jni allows for the listed references once it is asked for more room than before.
    enum { FIRST_CAPACITY = 16, EXTRA_CAPACITY = 256 };
    if ((*jni)->PushLocalFrame(jni, FIRST_CAPACITY) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    jint count = 0;
    jobject *objects = NULL;
    bool listed = list(jvmti, &count, &objects) == JVMTI_ERROR_NONE;
    if (listed) {
        (*jni)->EnsureLocalCapacity(jni, EXTRA_CAPACITY);
        for (jint i = 0; i < count; i++) {
            visit(data, jni, objects[i]);
        }
        (*jvmti)->Deallocate(jvmti, (unsigned char *)objects);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return listed;
}
