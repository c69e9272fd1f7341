// What the events need to know of Java's threads, stacks and classes.
// Call these on a Java thread, with no exception pending. They leave none.
#pragma once

#include "perfmap/events.h"

#include <jvmti.h>
#include <stdbool.h>

// Call it before the others, with an environment that lasts; later calls do nothing.
// False when java.lang.Thread is not as expected.
bool pm_java_init(jvmtiEnv *jvmti, JNIEnv *jni);
// The JDK's feature release; 1 for JDK 8.
int pm_java_release(void);

// A global reference to a class of the JDK, named with dots; or null. It is not initialised,
// because some classes read their settings then, and the program may be yet to make those.
jclass pm_java_find_class(JNIEnv *jni, const char *name);
// Null when `type` is null or has no such field. This does initialise the class.
jfieldID pm_java_find_field(JNIEnv *jni, jclass type, const char *name, const char *descriptor);
// The signature of the object's class, for JVMTI's Deallocate; or null.
char *pm_java_type_of(JNIEnv *jni, jobject object);

// As Thread.currentThread() sees it. Null on failure.
jthread pm_java_current_thread(JNIEnv *jni);
// The id of a virtual thread; 0 for a platform thread.
uint64_t pm_java_virtual_id(JNIEnv *jni, jthread thread);

// A Java stack, innermost first. One of more than PM_EVENTS_MAX_CALLS frames counts as truncated.
typedef struct {
    jthread thread;
    jvmtiFrameInfo *frames;
    jint count;
} pm_java_stack;

// The caller frees `frames`, which is null on failure. `thread` must not be null: for that, JDK 21
// stops all virtual threads from being mounted.
pm_java_stack pm_java_take_stack(jthread thread);
// Sends `count` samples that have this stack. `type` is a class's signature, or null.
void pm_java_send(JNIEnv *jni, const pm_java_stack *stack, const char *type,
                  const pm_event_message *samples, unsigned count);
// The same, with the stack of `thread`, which is the calling one.
void pm_java_send_own(JNIEnv *jni, jthread thread, const char *type, pm_event_message *samples,
                      unsigned count);
