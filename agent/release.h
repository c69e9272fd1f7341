// Which JDK the agent runs in.
#pragma once

#include <jvmti.h>

// JVMTI's major version has been the JDK's since 9. In JDK 8, the oldest supported, it is 1.
static inline int pm_release_of(jvmtiEnv *jvmti) {
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    return major > 1 ? major : 8;
}
