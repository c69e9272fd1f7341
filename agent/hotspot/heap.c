#include "hotspot/heap.h"

#include "hotspot/tables.h"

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
