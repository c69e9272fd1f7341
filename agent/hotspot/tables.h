// The tables in which HotSpot describes its own structures (vmStructs.cpp), and reads through them.
// Only the files in this folder use this header. Look-ups are slow: make them once.
#pragma once

#include "perfmap/virtual_threads.h"

#include <jvmti.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    bool found;
    uint8_t width;      // in bytes
    uintptr_t position; // the offset in its structure, or the address of a static field
} pm_vm_field;

// Finds the tables of the library that implements `vm`. Without them, every look-up fails.
void pm_vm_open(JavaVM *vm);
// `names` is `Type::_field`, or several of those with spaces between: the first that exists counts.
pm_vm_field pm_vm_find(const char *names);
// The size of a type, or 0.
size_t pm_vm_size_of(const char *type);

// Where the JVM keeps a boolean -XX flag, or null. `is_default` may be null.
bool *pm_vm_flag(const char *name, bool *is_default);

static inline void *pm_vm_pointer(uintptr_t address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr): the tables give only numbers
}

// A field of the structure at `base`, or with base 0 a static field, zero-extended. Other threads
// may be changing it.
static inline uintptr_t pm_vm_read(uintptr_t base, pm_vm_field field) {
    const void *at = pm_vm_pointer(base + field.position);
    switch (field.width) {
    case 1:
        return __atomic_load_n((const uint8_t *)at, __ATOMIC_ACQUIRE);
    case 2:
        return __atomic_load_n((const uint16_t *)at, __ATOMIC_ACQUIRE);
    case 4:
        return __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
    default:
        return __atomic_load_n((const uintptr_t *)at, __ATOMIC_ACQUIRE);
    }
}

// The same for memory that may not be there, at the price of system calls. 0 when it is not.
uintptr_t pm_vm_read_safely(uintptr_t base, pm_vm_field field);

// Item `index` of an array of pointers.
static inline uintptr_t pm_vm_item(uintptr_t array, size_t index) {
    return pm_vm_read(array, (pm_vm_field){true, sizeof array, index * sizeof array});
}

// The parts of the module. Each init returns whether the JVM has all that the part needs.
bool pm_hotspot_code_init(void);
bool pm_hotspot_methods_init(jvmtiEnv *jvmti, JNIEnv *jni);
bool pm_hotspot_threads_init(JNIEnv *jni);
// Also true on a JVM that has no virtual threads.
bool pm_hotspot_virtual_init(jvmtiEnv *jvmti, JNIEnv *jni);
void pm_hotspot_redefinition_init(JNIEnv *jni);

// The calling thread's JavaThread, or null.
const void *pm_hotspot_own_thread(jvmtiEnv *jvmti, JNIEnv *jni);
// Sets `key_table` and `key_slot` to lead to the pthread key in which this thread has `value`.
bool pm_hotspot_locate_key(const void *value, pm_virtual_layout *layout);
