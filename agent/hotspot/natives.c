#include "hotspot/natives.h"

#include "hotspot/methods.h"
#include "hotspot/tables.h"

#include <dlfcn.h>

// It is in the word after the Method (Method::native_function_addr).
void *pm_hotspot_native_function(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID method) {
    uintptr_t address = pm_hotspot_method_of(jvmti, jni, method);
    size_t size = pm_vm_size_of("Method");
    if (address == 0 || size == 0) {
        return NULL;
    }
    void *function = pm_vm_pointer(pm_vm_item(address + size, 0));
    Dl_info library;
    return dladdr(function, &library) != 0 ? function : NULL;
}
