// From an address in the code cache to its CodeBlob, and from that to the code's unwind facts.
#include "hotspot/hotspot.h"

#include "hotspot/tables.h"
#include "hotspot/unwind_facts.h"

enum {
    FREE_SEGMENT = 0xff, // in a heap's segment map; other values lead back to the block's start
    MAX_HEAPS = 8,
    MAX_TIER = 4,
    MAX_FRAME_WORDS = 1 << 20,
    STANDARD_ENTRY = -1, // the entry bytecode index of a method that is not an on-stack replacement
};

static struct {
    pm_vm_field only, list, list_length, list_items; // JDK 8 has one heap, later ones a list
    pm_vm_field memory, segment_map, log2_segment_size, low, high;
    size_t header_size;
} heaps;

// From one JDK to the next, places in the code changed between addresses and offsets from the blob.
static struct {
    pm_vm_field start, end, frame_words, frame_complete;
    pm_vm_field tier, entry_bci, osr_entry, stubs, exception_handler;
    pm_vm_field deopt_handler, method_handle_deopt_handler, original_pc;
    pm_vm_field data, null_checks, null_checks_end;
} blobs;

#if defined(__x86_64__)
static const pm_code_reader *const reader = &pm_x86_64_reader;
#elif defined(__aarch64__)
static const pm_code_reader *const reader = &pm_aarch64_reader;
#else
static const pm_code_reader *const reader = NULL;
#endif

static bool usable;

static bool find_heaps(void) {
    heaps.only = pm_vm_find("CodeCache::_heap");
    heaps.list = pm_vm_find("CodeCache::_heaps");
    heaps.list_length = pm_vm_find("GrowableArrayBase::_len GenericGrowableArray::_len");
    heaps.list_items = pm_vm_find("GrowableArray<int>::_data");
    heaps.memory = pm_vm_find("CodeHeap::_memory");
    heaps.segment_map = pm_vm_find("CodeHeap::_segmap");
    heaps.log2_segment_size = pm_vm_find("CodeHeap::_log2_segment_size");
    heaps.low = pm_vm_find("VirtualSpace::_low");
    heaps.high = pm_vm_find("VirtualSpace::_high");
    heaps.header_size = pm_vm_size_of("HeapBlock");
    bool has_list = heaps.list.found && heaps.list_length.found && heaps.list_items.found;
    return (heaps.only.found || has_list) && heaps.memory.found && heaps.segment_map.found &&
           heaps.log2_segment_size.found && heaps.low.found && heaps.high.found &&
           heaps.header_size != 0;
}

static bool find_blobs(void) {
    blobs.start = pm_vm_find("CodeBlob::_code_begin CodeBlob::_code_offset");
    blobs.end = pm_vm_find("CodeBlob::_code_end CodeBlob::_data_offset");
    blobs.frame_words = pm_vm_find("CodeBlob::_frame_size");
    blobs.frame_complete = pm_vm_find("CodeBlob::_frame_complete_offset");
    blobs.tier = pm_vm_find("nmethod::_comp_level");
    blobs.entry_bci = pm_vm_find("nmethod::_entry_bci");
    blobs.osr_entry = pm_vm_find("nmethod::_osr_entry_point");
    blobs.stubs = pm_vm_find("nmethod::_stub_offset");
    blobs.exception_handler = pm_vm_find("nmethod::_exception_offset");
    blobs.deopt_handler =
        pm_vm_find("nmethod::_deopt_handler_entry_offset nmethod::_deopt_handler_offset "
                   "CompiledMethod::_deopt_handler_begin nmethod::_deoptimize_offset");
    blobs.method_handle_deopt_handler =
        pm_vm_find("nmethod::_deopt_mh_handler_offset CompiledMethod::_deopt_mh_handler_begin "
                   "nmethod::_deoptimize_mh_offset");
    // The tables moved out of the blob in JDK 23, and changed their order.
    blobs.data = pm_vm_find("nmethod::_immutable_data");
    blobs.null_checks = pm_vm_find("nmethod::_nul_chk_table_offset");
    blobs.null_checks_end = pm_vm_find(blobs.data.found ? "nmethod::_handler_table_offset"
                                                        : "nmethod::_nmethod_end_offset");
    blobs.original_pc = pm_vm_find("nmethod::_orig_pc_offset");
    return blobs.start.found && blobs.end.found && blobs.frame_words.found &&
           blobs.frame_complete.found && blobs.tier.found && blobs.entry_bci.found &&
           blobs.original_pc.found;
}

bool pm_hotspot_code_init(void) {
    usable = find_heaps() && find_blobs();
    return usable;
}

static bool heap_holds(uintptr_t heap, uintptr_t start, uintptr_t end) {
    return heap != 0 && pm_vm_read(heap + heaps.memory.position, heaps.low) <= start &&
           start < end && end <= pm_vm_read(heap + heaps.memory.position, heaps.high);
}

// The heap whose committed memory holds a range, or 0. HotSpot never gives such memory back, so it
// can be read even if the code in it is being freed.
static uintptr_t heap_of(uintptr_t start, uintptr_t end) {
    if (!usable) {
        return 0;
    }
    if (heaps.only.found) {
        uintptr_t heap = pm_vm_read(0, heaps.only);
        return heap_holds(heap, start, end) ? heap : 0;
    }
    uintptr_t list = pm_vm_read(0, heaps.list);
    size_t count = list != 0 ? pm_vm_read(list, heaps.list_length) : 0;
    for (size_t i = 0; i < count && i < MAX_HEAPS; i++) {
        uintptr_t heap = pm_vm_item(pm_vm_read(list, heaps.list_items), i);
        if (heap_holds(heap, start, end)) {
            return heap;
        }
    }
    return 0;
}

static uintptr_t place_of(uintptr_t blob, pm_vm_field field) {
    if (!field.found) {
        return 0;
    }
    uintptr_t value = pm_vm_read(blob, field);
    return field.width == sizeof value ? value : blob + value;
}

// The blob whose code begins at `start`, or 0 (CodeHeap::find_start in heap.cpp).
static uintptr_t blob_at(uintptr_t heap, uintptr_t start) {
    uintptr_t low = pm_vm_read(heap + heaps.memory.position, heaps.low);
    const volatile uint8_t *map =
        pm_vm_pointer(pm_vm_read(heap + heaps.segment_map.position, heaps.low));
    uintptr_t shift = pm_vm_read(heap, heaps.log2_segment_size);
    uintptr_t segment = (start - low) >> shift;
    for (uint8_t back = map[segment]; back != 0; back = map[segment]) {
        if (back == FREE_SEGMENT || back > segment) {
            return 0;
        }
        segment -= back;
    }
    uintptr_t blob = low + (segment << shift) + heaps.header_size;
    bool has_header = blob + blobs.start.position < start;
    return has_header && place_of(blob, blobs.start) == start ? blob : 0;
}

static uint32_t frame_words_of(uintptr_t blob) {
    uintptr_t words = blob != 0 ? pm_vm_read(blob, blobs.frame_words) : 0;
    return words < MAX_FRAME_WORDS ? (uint32_t)words : 0; // many stubs say -1
}

// The offset of a place in a method's code; 0 when it has none.
static uint32_t offset_of(uintptr_t blob, pm_vm_field field, const pm_method_shape *shape) {
    uintptr_t offset = place_of(blob, field) - (uintptr_t)shape->code;
    return offset < shape->size ? (uint32_t)offset : 0;
}

static void read_shape(uintptr_t blob, pm_method_shape *shape) {
    uintptr_t frame_complete = pm_vm_read(blob, blobs.frame_complete);
    bool is_osr = (int32_t)pm_vm_read(blob, blobs.entry_bci) != STANDARD_ENTRY;
    shape->frame_words = frame_words_of(blob);
    shape->frame_complete = frame_complete < shape->size ? (uint32_t)frame_complete : 0;
    shape->entry = is_osr ? offset_of(blob, blobs.osr_entry, shape) : 0;
    shape->stubs = offset_of(blob, blobs.stubs, shape);
    shape->exception_handler = offset_of(blob, blobs.exception_handler, shape);
    shape->deopt_handlers[0] = offset_of(blob, blobs.deopt_handler, shape);
    shape->deopt_handlers[1] = offset_of(blob, blobs.method_handle_deopt_handler, shape);
    shape->original_pc = (uint32_t)pm_vm_read(blob, blobs.original_pc);
}

// The table is a count and then the pairs, or empty (exceptionHandlerTable.cpp).
static void read_null_checks(uintptr_t blob, pm_hotspot_code *code) {
    if (!blobs.null_checks.found || !blobs.null_checks_end.found) {
        return;
    }
    uintptr_t base = blobs.data.found ? pm_vm_read(blob, blobs.data) : blob;
    uintptr_t start = pm_vm_read(blob, blobs.null_checks);
    uintptr_t end = pm_vm_read(blob, blobs.null_checks_end);
    if (base == 0 || end < start + sizeof(uint32_t)) {
        return;
    }
    const uint32_t *table = pm_vm_pointer(base + start);
    if (table[0] <= (end - start - sizeof(uint32_t)) / sizeof(pm_null_check)) {
        code->null_checks = (const pm_null_check *)(table + 1);
        code->null_check_count = table[0];
    }
}

static void describe_nothing(uint32_t size, pm_hotspot_code *code) {
    code->size = size;
    code->tier = 0;
    code->facts_size = 0;
    code->code_size = 0;
    code->null_check_count = 0;
}

void pm_hotspot_describe_method(const void *start, uint32_t size, pm_hotspot_code *code) {
    describe_nothing(size, code);
    uintptr_t address = (uintptr_t)start;
    uintptr_t heap = heap_of(address, address + size);
    uintptr_t blob = heap != 0 ? blob_at(heap, address) : 0;
    if (blob == 0) {
        return;
    }
    uintptr_t end = place_of(blob, blobs.end);
    uintptr_t tier = pm_vm_read(blob, blobs.tier);
    if (end < address + size || !heap_holds(heap, address, end) || tier > MAX_TIER) {
        return;
    }
    code->size = (uint32_t)(end - address);
    code->tier = (uint8_t)tier;
    pm_method_shape shape = {.code = start, .size = code->size, .is_wrapper = tier == 0};
    read_shape(blob, &shape);
    read_null_checks(blob, code);
    if (reader != NULL) {
        pm_unwind_facts_of_method(reader, &shape, code);
    }
}

void pm_hotspot_describe_stub(const char *name, const void *start, uint32_t size,
                              pm_hotspot_code *code) {
    describe_nothing(size, code);
    uintptr_t address = (uintptr_t)start;
    uintptr_t heap = heap_of(address, address + size);
    if (heap != 0 && reader != NULL) {
        pm_unwind_facts_of_stub(reader, name, start, frame_words_of(blob_at(heap, address)), code);
    }
}
