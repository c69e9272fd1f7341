// What the agent knows about Java methods. Each is asked of the JVM once and written to the
// journal under a small number. Any Java thread may call these, holding no lock.
#pragma once

#include "journal.h"

#include <jvmti.h>
#include <stdint.h>

// Never changes, and lives at least until the event that looked it up returns.
// The strings are the JVM's, in modified UTF-8.
typedef struct {
    const char *class_signature; // Ljava/util/HashMap;
    const char *source_file;     // HashMap.java, or ""
    const char *name;            // get
    const char *descriptor;      // (Ljava/lang/Object;)Ljava/lang/Object;
    const pm_line_entry *lines;  // in the order of their bytecodes
    uint32_t line_count;
    uint32_t id; // in the journal
} pm_method_info;

typedef struct pm_methods pm_methods;

// Null when memory has run out. `journal` is borrowed.
pm_methods *pm_methods_new(jvmtiEnv *jvmti, JavaVM *vm, pm_journal *journal);
void pm_methods_free(pm_methods *methods);
// The bytes of memory in use. They are given back only by pm_methods_free.
uint64_t pm_methods_memory(pm_methods *methods);

// Records the present methods of a prepared class, in place of any that it had before.
void pm_methods_add_class(pm_methods *methods, JNIEnv *jni, jclass type, pm_seen seen);
// Null when the JVM no longer knows the method, or memory has run out.
const pm_method_info *pm_methods_get(pm_methods *methods, jmethodID method);
// Writes the outline of a method that pm_methods_get has given for `id`, unless that is done.
void pm_methods_add_outline(pm_methods *methods, jmethodID id, const pm_method_info *method);
// The source line of a bytecode index; 0 when unknown. Index -1 is the method's entry.
uint32_t pm_method_info_line(const pm_method_info *method, jint bci);
