#include "hotspot/heap.h"

#include "hotspot/tables.h"

static jfieldID eetop; // the address of the JavaThread
static pm_vm_field allocated, buffer, buffer_start, buffer_top;

pm_address_range pm_hotspot_heap_range(void) {
    pm_vm_field heap = pm_vm_find("Universe::_collectedHeap");
    pm_vm_field reserved = pm_vm_find("CollectedHeap::_reserved");
    pm_vm_field start = pm_vm_find("MemRegion::_start");
    pm_vm_field words = pm_vm_find("MemRegion::_word_size");
    if (!heap.found || !reserved.found || !start.found || !words.found) {
        return (pm_address_range){0};
    }
    uintptr_t region = pm_vm_read(0, heap) + reserved.position;
    return (pm_address_range){pm_vm_read(region, start),
                              pm_vm_read(region, words) * sizeof(void *)};
}

bool pm_hotspot_heap_init(JNIEnv *jni) {
    allocated = pm_vm_find("Thread::_allocated_bytes");
    buffer = pm_vm_find("Thread::_tlab");
    buffer_start = pm_vm_find("ThreadLocalAllocBuffer::_start");
    buffer_top = pm_vm_find("ThreadLocalAllocBuffer::_top");
    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    eetop = type != NULL ? (*jni)->GetFieldID(jni, type, "eetop", "J") : NULL;
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, type);
    return eetop != NULL && allocated.found && buffer.found && buffer_start.found &&
           buffer_top.found;
}

// A buffer's bytes are added to the count when it is retired.
uint64_t pm_hotspot_allocated_bytes(JNIEnv *jni, jthread thread) {
    uintptr_t address = (uintptr_t)(*jni)->GetLongField(jni, thread, eetop);
    if (address == 0) {
        return 0;
    }
    uintptr_t own_buffer = address + buffer.position;
    return pm_vm_read(address, allocated) + pm_vm_read(own_buffer, buffer_top) -
           pm_vm_read(own_buffer, buffer_start);
}
