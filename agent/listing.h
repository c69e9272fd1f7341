// Visits the objects that a JVMTI function lists as local references: classes, or threads.
#pragma once

#include <jvmti.h>

typedef jvmtiError(JNICALL *pm_lister)(jvmtiEnv *jvmti, jint *count, jobject **objects);
typedef void pm_visitor(void *data, JNIEnv *jni, jobject object);

static inline void pm_listing_visit(jvmtiEnv *jvmti, JNIEnv *jni, pm_lister list, pm_visitor *visit,
                                    void *data) {
    // -Xcheck:jni allows for the listed references once it is asked for more room than before.
    enum { FIRST_CAPACITY = 16, EXTRA_CAPACITY = 256 };
    if ((*jni)->PushLocalFrame(jni, FIRST_CAPACITY) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return;
    }
    jint count = 0;
    jobject *objects = NULL;
    if (list(jvmti, &count, &objects) == JVMTI_ERROR_NONE) {
        (*jni)->EnsureLocalCapacity(jni, EXTRA_CAPACITY);
        for (jint i = 0; i < count; i++) {
            visit(data, jni, objects[i]);
        }
        (*jvmti)->Deallocate(jvmti, (unsigned char *)objects);
    }
    (*jni)->PopLocalFrame(jni, NULL);
}
