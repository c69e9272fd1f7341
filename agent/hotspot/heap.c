#include "hotspot/heap.h"

#include "hotspot/tables.h"

static jfieldID eetop; // the address of the JavaThread
static pm_vm_field allocated, buffer, buffer_start, buffer_top, buffer_end;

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
    buffer_end = pm_vm_find("ThreadLocalAllocBuffer::_end");
    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    eetop = type != NULL ? (*jni)->GetFieldID(jni, type, "eetop", "J") : NULL;
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, type);
    return eetop != NULL && allocated.found && buffer.found && buffer_start.found &&
           buffer_top.found && buffer_end.found;
}

// A buffer's bytes are added to the count when it is retired, which a collection may do meanwhile.
pm_thread_allocation pm_hotspot_thread_allocation(JNIEnv *jni, jthread thread) {
    uintptr_t address = thread != NULL ? (uintptr_t)(*jni)->GetLongField(jni, thread, eetop) : 0;
    if (address == 0) {
        return (pm_thread_allocation){0};
    }
    uint64_t retired = pm_vm_read(address, allocated);
    uintptr_t start = pm_vm_read(address + buffer.position, buffer_start);
    uintptr_t top = pm_vm_read(address + buffer.position, buffer_top);
    uintptr_t end = pm_vm_read(address + buffer.position, buffer_end);
    if (start == 0 || top < start || end < top || pm_vm_read(address, allocated) != retired) {
        return (pm_thread_allocation){0};
    }
    return (pm_thread_allocation){retired + top - start, end - top};
}

// It is the address of a word that holds the object's, with a tag in its lowest bit.
bool pm_hotspot_weak_is_cleared(jweak reference) {
    const uintptr_t *slot = (const uintptr_t *)((uintptr_t)reference & ~(uintptr_t)1);
    return __atomic_load_n(slot, __ATOMIC_ACQUIRE) == 0;
}
