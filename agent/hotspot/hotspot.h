// Everything that the agent takes from HotSpot's internals. Offsets come from the tables that the
// JVM exports for its serviceability agent, and each feature is checked on its own: on a JVM that
// lacks one, the functions below answer "unknown" and never crash.
//
// Call pm_hotspot_init first. After that, any thread may call any function at any time.
#pragma once

#include "perfmap/journal.h"
#include "perfmap/virtual_threads.h"

#include <jvmti.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Reads the JVM's tables. Call it in Agent_OnLoad or Agent_OnAttach; a second call does nothing.
void pm_hotspot_init(JavaVM *vm);
// Finishes the set-up that needs a live JVM. Call it at VMInit or on attach, before
// the functions on classes and threads.
// Returns a sentence on what is lost on this JVM, to be logged as a warning, or null.
const char *pm_hotspot_start(jvmtiEnv *jvmti, JNIEnv *jni);

// Turns PreserveFramePointer on, unless the user set it. Only in Agent_OnLoad: later, code that is
// already compiled would disagree with new code about the register.
void pm_hotspot_enable_frame_pointers(void);
bool pm_hotspot_has_frame_pointers(void);

#define PM_HOTSPOT_FACTS_MAX 3072

// An access that is left to fault on null, and where the code goes on then. Both are offsets.
typedef struct {
    uint32_t access, handler;
} pm_null_check;

// What HotSpot knows of a piece of generated code. Its unwind facts (perfmap/unwind.h) are the
// `facts_size` bytes of `facts`, followed by the first `code_size` bytes of the code itself.
typedef struct {
    uint32_t size; // at least the size given: JDK 8 and 11 leave out a method's stub section
    uint8_t tier;  // 1 to 4; 0 for a native wrapper, a stub, or when unknown
    uint32_t facts_size;
    uint32_t code_size; // 0 for a compiled method
    uint32_t null_check_count;
    const pm_null_check *null_checks; // the JVM's own, valid during the callback
    uint8_t facts[PM_HOTSPOT_FACTS_MAX];
} pm_hotspot_code;

// Only inside the CompiledMethodLoad callback for this code.
void pm_hotspot_describe_method(const void *start, uint32_t size, pm_hotspot_code *code);
// Only inside the DynamicCodeGenerated callback for this code.
void pm_hotspot_describe_stub(const char *name, const void *start, uint32_t size,
                              pm_hotspot_code *code);

// A method, with what an interpreted frame shows of it.
typedef struct {
    jmethodID id;       // null until someone has asked the JVM for it
    uint64_t address;   // of the Method
    uint64_t bytecodes; // the address of bytecode 0; usually a little below `address`
    uint32_t bytecodes_size;
    uint32_t line_count;
    pm_line_entry *lines; // in the class file's order
    const char *name, *descriptor;
} pm_hotspot_method;

// The methods of a prepared class, abstract ones left out, in one block that the caller frees with
// free(); or null. Call it on a thread that has a JNIEnv, with no lock held.
pm_hotspot_method *pm_hotspot_class_methods(jvmtiEnv *jvmti, JNIEnv *jni, jclass type,
                                            size_t *count);
// The address of the Method that `id` stands for in `type`, its declaring class; 0 when unknown.
uint64_t pm_hotspot_method_address(JNIEnv *jni, jclass type, jmethodID id);

// Whether the JVM means to map a class-data archive. False on JDKs that no longer have the flag.
bool pm_hotspot_shares_classes(void);

// A redefined class keeps its jmethodIDs but has new Methods and line tables, and JVMTI has no
// event for that. From now on `redefined` is called for each class that any agent has redefined or
// retransformed, on the thread that did it. Null stops it, though a call may still be running.
typedef void pm_hotspot_redefined(JNIEnv *jni, jclass type);
void pm_hotspot_watch_redefinitions(jvmtiEnv *jvmti, pm_hotspot_redefined *redefined);

// Where virtual threads keep their frames; null when the JVM has none, or that is not known.
const pm_virtual_layout *pm_hotspot_virtual_layout(void);

// The Linux thread id of a platform thread, in the JVM's own namespace; 0 when it is not running.
uint32_t pm_hotspot_thread_id(JNIEnv *jni, jthread thread);

#ifdef __cplusplus
}
#endif
