// Decides, each time that the JVM loads or retransforms a class, which of its methods to rewrite.
// Any thread may call these.
#pragma once

#include "class_rewrite.h"
#include "patterns.h"

#include <jvmti.h>

// Who wants methods traced. A method that both want is rewritten once.
typedef enum { PM_FOR_PROBES, PM_FOR_TOOL, PM_PURPOSES } pm_purpose;

// Borrows `patterns`, or none when it is null, until the next call. Loaded classes stay as they
// are.
void pm_transform_use(pm_purpose purpose, const pm_patterns *patterns);

// The ClassFileLoadHook callback. The hooks must have been defined.
void JNICALL pm_transform_class(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                const char *name, jobject domain, jint size,
                                const unsigned char *bytes, jint *new_size,
                                unsigned char **new_bytes);

// Whether a class of this name has been rewritten since pm_transform_forget.
bool pm_transform_has_rewritten(pm_class_text name);
void pm_transform_forget(void);
// The size of all class files that were rewritten after they had been loaded.
uint64_t pm_transform_changed_bytes(void);

// Reports why the class of a chosen method cannot be changed now. A method that fires probes
// already can be traced all the same.
void pm_transform_refuse(const pm_class_method *method, const char *reason);
