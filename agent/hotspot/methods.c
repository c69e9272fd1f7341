// From a class to its Methods, with their names and line tables.
//
// JVMTI could tell those too, but only of a jmethodID. HotSpot never frees one, so ids for every
// class would leak in a JVM that keeps loading classes, and JDK 8 takes quadratic time to make
// them. An id also stopped being a pointer to its Method in JDK 26 (JDK-8268406).
#include "hotspot/methods.h"

#include "buffer.h"
#include "hotspot/tables.h"
#include "release.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    NATIVE = 0x100,     // among a method's access flags
    HAS_LINE_TABLE = 1, // among a ConstMethod's flags
    LINE_ESCAPE = 0xff,
    FIRST_JDK_WITHOUT_ZERO_BYTES = 20,
    MAX_VERSIONS = 16, // of one class
    COUNTER_SHIFT = 1,
    OLD_COUNTER_SHIFT = 3,
    FIRST_JDK_WITHOUT_COUNTER_STATE = 15,
    TOP_TIER = 4,
    LAST_JDK_WITH_POINTER_IDS = 25,
};

static struct {
    pm_vm_field methods, ids, array_length, array_items;
    pm_vm_field const_method, access, flags, words, code_size, number;
    pm_vm_field pool, name, descriptor, symbol_length, symbol_text;
    pm_vm_field previous_version, klass_name;
    pm_vm_field counters, calls, code, tier;
    unsigned counter_shift;
    size_t const_method_size; // the bytecodes follow it, and then the line table
    size_t pool_size;         // the constants follow it
    jlong klass_offset;       // in a java.lang.Class
    unsigned excluded_bytes;  // in a compressed number
} layout;

// The Klass is in a hidden field. JNI reads it through a field id made from its offset, but
// -Xcheck:jni aborts on such an id; Unsafe.getLong is always allowed, but is a call into Java.
static jfieldID klass_field;
static jobject unsafe;
static jmethodID get_long;
static atomic_bool usable;
static bool ids_are_pointers;

static uintptr_t klass_through_unsafe(JNIEnv *jni, jclass type) {
    jlong klass = (*jni)->CallLongMethod(jni, unsafe, get_long, type, layout.klass_offset);
    if ((*jni)->ExceptionCheck(jni)) {
        (*jni)->ExceptionClear(jni);
        return 0;
    }
    return (uintptr_t)klass;
}

static uintptr_t klass_of(JNIEnv *jni, jclass type) {
    return klass_field != NULL ? (uintptr_t)(*jni)->GetLongField(jni, type, klass_field)
                               : klass_through_unsafe(jni, type);
}

static bool find(pm_vm_field *field, const char *names) {
    *field = pm_vm_find(names);
    return field->found;
}

// What only some features need.
static void find_optional_layout(jvmtiEnv *jvmti) {
    // The tables lack _previous_versions, which has followed _breakpoints since JDK 8u40.
    if (find(&layout.previous_version, "InstanceKlass::_breakpoints")) {
        layout.previous_version.position += sizeof(void *);
    }
    find(&layout.klass_name, "Klass::_name");
    find(&layout.counters, "Method::_method_counters");
    find(&layout.calls, "MethodCounters::_invocation_counter");
    find(&layout.code, "Method::_code");
    find(&layout.tier, "nmethod::_comp_level");
    layout.calls.width = sizeof(uint32_t);
    layout.tier.width = 1;
    layout.counter_shift =
        pm_release_of(jvmti) < FIRST_JDK_WITHOUT_COUNTER_STATE ? OLD_COUNTER_SHIFT : COUNTER_SHIFT;
}

static bool find_layout(jvmtiEnv *jvmti) {
    pm_vm_field klass_offset;
    if (!find(&klass_offset, "java_lang_Class::_klass_offset") ||
        !find(&layout.methods, "InstanceKlass::_methods") ||
        !find(&layout.ids, "InstanceKlass::_methods_jmethod_ids") ||
        !find(&layout.array_length, "Array<int>::_length") ||
        !find(&layout.array_items, "Array<Method*>::_data") ||
        !find(&layout.const_method, "Method::_constMethod") ||
        !find(&layout.access, "Method::_access_flags") ||
        !find(&layout.flags, "ConstMethod::_flags._flags ConstMethod::_flags") ||
        !find(&layout.words, "ConstMethod::_constMethod_size") ||
        !find(&layout.code_size, "ConstMethod::_code_size") ||
        !find(&layout.number, "ConstMethod::_method_idnum") ||
        !find(&layout.pool, "ConstMethod::_constants") ||
        !find(&layout.name, "ConstMethod::_name_index") ||
        !find(&layout.descriptor, "ConstMethod::_signature_index") ||
        !find(&layout.symbol_length, "Symbol::_length") ||
        !find(&layout.symbol_text, "Symbol::_body")) {
        return false;
    }
    layout.access.width = layout.symbol_length.width = sizeof(uint16_t);
    layout.const_method_size = pm_vm_size_of("ConstMethod");
    layout.pool_size = pm_vm_size_of("ConstantPool");
    layout.klass_offset = (jlong)pm_vm_read(0, klass_offset);
    layout.excluded_bytes = pm_release_of(jvmti) >= FIRST_JDK_WITHOUT_ZERO_BYTES;
    find_optional_layout(jvmti);
    return layout.const_method_size != 0 && layout.pool_size != 0 && layout.klass_offset != 0;
}

// Returns the class, or null.
static jclass find_unsafe(JNIEnv *jni, const char *name, const char *descriptor) {
    jclass type = (*jni)->FindClass(jni, name);
    jfieldID instance =
        type != NULL ? (*jni)->GetStaticFieldID(jni, type, "theUnsafe", descriptor) : NULL;
    get_long = instance != NULL
                   ? (*jni)->GetMethodID(jni, type, "getLong", "(Ljava/lang/Object;J)J")
                   : NULL;
    if (get_long == NULL) {
        (*jni)->ExceptionClear(jni);
        return NULL;
    }
    unsafe = (*jni)->NewGlobalRef(jni, (*jni)->GetStaticObjectField(jni, type, instance));
    return unsafe != NULL ? type : NULL;
}

// An instance field's id is its offset, shifted, with a mark (jfieldIDWorkaround.hpp).
static void try_field_id(JNIEnv *jni, jclass type) {
    const bool *checked = pm_vm_flag("CheckJNICalls", NULL);
    jfieldID id = pm_vm_pointer((uintptr_t)layout.klass_offset << 2 | 2);
    if (checked != NULL && !*checked &&
        (uintptr_t)(*jni)->GetLongField(jni, type, id) == klass_through_unsafe(jni, type)) {
        klass_field = id;
    }
}

// A redefinition may retire the array and its Methods at any moment. Their memory stays mapped as
// long as the class lives, but is reused, so a pointer is followed only if the array was still the
// class's own after the pointer was read.
//
// A retired version that still has frames is a Klass of its own, in a chain that starts at the
// class. It is safe to read in the same way, for as long as it is in the chain.
typedef struct {
    uintptr_t klass, array;
    size_t length;
    const uintptr_t *newer; // the chain up to it
    size_t newer_count;
} method_list;

static bool is_current(const method_list *list) {
    for (size_t i = 0; i < list->newer_count; i++) {
        uintptr_t next = i + 1 < list->newer_count ? list->newer[i + 1] : list->klass;
        if (pm_vm_read(list->newer[i], layout.previous_version) != next) {
            return false;
        }
    }
    return pm_vm_read(list->klass, layout.methods) == list->array;
}

// `pointer`, or 0 when it may be stale.
static uintptr_t checked(const method_list *list, uintptr_t pointer) {
    return is_current(list) ? pointer : 0;
}

static method_list list_of_version(const uintptr_t *chain, size_t age) {
    method_list list = {chain[age], pm_vm_read(chain[age], layout.methods), 0, chain, age};
    if (checked(&list, list.array) != 0) {
        list.length = checked(&list, pm_vm_read(list.array, layout.array_length));
    }
    return list;
}

static method_list list_of(uintptr_t klass) {
    method_list list = list_of_version(&klass, 0);
    list.newer = NULL;
    return list;
}

// The field's place is inferred, so its content is checked, by reads that cannot crash.
static bool is_version_of(uintptr_t candidate, uintptr_t klass) {
    const pm_vm_field vtable = {true, sizeof(void *), 0};
    return candidate != 0 && candidate != klass && candidate % sizeof(void *) == 0 &&
           pm_vm_read_safely(candidate, vtable) == pm_vm_read(klass, vtable) &&
           pm_vm_read_safely(candidate, layout.klass_name) == pm_vm_read(klass, layout.klass_name);
}

// Continues the chain that starts with a class. Returns its length.
static size_t list_versions(uintptr_t chain[MAX_VERSIONS], method_list lists[MAX_VERSIONS]) {
    lists[0] = list_of_version(chain, 0);
    size_t count = 1;
    for (; count < MAX_VERSIONS && layout.previous_version.found && layout.klass_name.found;
         count++) {
        chain[count] = pm_vm_read(chain[count - 1], layout.previous_version);
        if (!is_version_of(chain[count], chain[0])) {
            break;
        }
        lists[count] = list_of_version(chain, count);
    }
    return count;
}

static uintptr_t method_at(const method_list *list, size_t index) {
    return checked(list, pm_vm_item(list->array + layout.array_items.position, index));
}

static uintptr_t const_method_of(const method_list *list, uintptr_t method) {
    return method != 0 ? checked(list, pm_vm_read(method, layout.const_method)) : 0;
}

// The class's table of ids starts with its length.
static jmethodID id_of(const method_list *list, uintptr_t constant) {
    size_t number = pm_vm_read(constant, layout.number);
    uintptr_t ids = pm_vm_read(list->klass, layout.ids);
    uintptr_t id = ids != 0 && number < pm_vm_item(ids, 0) ? pm_vm_item(ids, number + 1) : 0;
    return pm_vm_read(list->klass, layout.ids) == ids ? pm_vm_pointer(id) : NULL;
}

static bool add_symbol(pm_buffer *out, const method_list *list, uintptr_t constant,
                       pm_vm_field index_field) {
    size_t index = pm_vm_read(constant, index_field);
    uintptr_t pool = checked(list, pm_vm_read(constant, layout.pool));
    uintptr_t symbol = pool != 0 ? checked(list, pm_vm_item(pool + layout.pool_size, index)) : 0;
    if (symbol != 0) {
        pm_buffer_add(out, pm_vm_pointer(symbol + layout.symbol_text.position),
                      pm_vm_read(symbol, layout.symbol_length));
        pm_buffer_add(out, "", 1);
    }
    return symbol != 0;
}

typedef struct {
    const uint8_t *at, *end;
} stream;

// Pack200's UNSIGNED5 and then zigzag (compressedStream.cpp, unsigned5.hpp).
static uint32_t read_signed(stream *bytes) {
    enum { FIRST_HIGH_BYTE = 192, BITS = 6, LAST_SHIFT = 24 };
    uint32_t sum = 0;
    for (unsigned shift = 0; shift <= LAST_SHIFT && bytes->at < bytes->end; shift += BITS) {
        uint32_t byte = *bytes->at++;
        sum += (byte - layout.excluded_bytes) << shift;
        if (byte < FIRST_HIGH_BYTE) {
            break;
        }
    }
    return sum >> 1 ^ -(sum & 1);
}

// CompressedLineNumberReadStream in method.cpp. Returns the number of entries.
static uint32_t add_lines(pm_buffer *out, stream bytes) {
    uint32_t count = 0;
    for (pm_line_entry entry = {0}; bytes.at < bytes.end && *bytes.at != 0; count++) {
        uint8_t first = *bytes.at++;
        entry.bci += first == LINE_ESCAPE ? read_signed(&bytes) : first >> 3U;
        entry.line += first == LINE_ESCAPE ? read_signed(&bytes) : first & 7U;
        pm_buffer_add(out, &entry, sizeof entry);
    }
    return count;
}

// Appends the method's lines, name and descriptor, and pads them for the next lines.
static bool read_method(pm_buffer *out, const method_list *list, size_t index,
                        pm_hotspot_method *method) {
    uintptr_t address = method_at(list, index);
    uintptr_t constant = const_method_of(list, address);
    if (constant == 0) {
        return false;
    }
    *method =
        (pm_hotspot_method){.id = list->newer_count == 0 ? id_of(list, constant) : NULL,
                            .address = address,
                            .bytecodes = constant + layout.const_method_size,
                            .bytecodes_size = (uint32_t)pm_vm_read(constant, layout.code_size)};
    if (method->bytecodes_size == 0 && (pm_vm_read(address, layout.access) & NATIVE) == 0) {
        return false;
    }
    stream lines = {pm_vm_pointer(method->bytecodes + method->bytecodes_size),
                    pm_vm_pointer(constant + pm_vm_read(constant, layout.words) * sizeof(void *))};
    if ((pm_vm_read(constant, layout.flags) & HAS_LINE_TABLE) != 0 && is_current(list)) {
        method->line_count = add_lines(out, lines);
    }
    bool named = add_symbol(out, list, constant, layout.name) &&
                 add_symbol(out, list, constant, layout.descriptor);
    pm_buffer_add(out, "", out->size % _Alignof(pm_line_entry));
    return named;
}

// The block has stopped moving, so the methods can point to what follows them.
static void link_parts(pm_hotspot_method *methods, size_t count, char *parts) {
    for (pm_hotspot_method *method = methods; method < methods + count; method++) {
        method->lines = (pm_line_entry *)parts;
        parts += method->line_count * sizeof(pm_line_entry);
        method->name = parts;
        parts += strlen(parts) + 1;
        method->descriptor = parts;
        parts += strlen(parts) + 1;
        parts += (uintptr_t)parts % _Alignof(pm_line_entry);
    }
}

// Arrays and primitive types, which have another kind of Klass, are never prepared.
static bool is_prepared(jvmtiEnv *jvmti, jclass type) {
    jint status = 0;
    return (*jvmti)->GetClassStatus(jvmti, type, &status) == JVMTI_ERROR_NONE &&
           (status & JVMTI_CLASS_STATUS_PREPARED) != 0;
}

// Adds to the `kept` methods at the start of the block. False, with none added, when the version
// has been retired or freed meanwhile.
static bool read_version(pm_buffer *block, const method_list *list, size_t *kept) {
    size_t size_before = block->size;
    size_t count = *kept;
    for (size_t i = 0; i < list->length; i++) {
        pm_hotspot_method method;
        if (read_method(block, list, i, &method)) {
            ((pm_hotspot_method *)block->bytes)[count++] = method;
        }
    }
    if (!is_current(list)) {
        block->size = size_before;
        return false;
    }
    *kept = count;
    return true;
}

static pm_hotspot_method *read_class(jvmtiEnv *jvmti, JNIEnv *jni, jclass type, size_t *count) {
    enum { USUAL_PARTS_SIZE = 96 };
    uintptr_t chain[MAX_VERSIONS] = {is_prepared(jvmti, type) ? klass_of(jni, type) : 0};
    method_list lists[MAX_VERSIONS];
    size_t versions = chain[0] != 0 ? list_versions(chain, lists) : 0;
    size_t most = 0;
    for (size_t age = 0; age < versions; age++) {
        most += lists[age].length;
    }
    size_t array_size = most * sizeof(pm_hotspot_method);
    pm_buffer block = {0};
    if (most == 0 || !pm_buffer_reserve(&block, array_size + most * USUAL_PARTS_SIZE)) {
        return NULL;
    }
    block.size = array_size;
    size_t kept = 0;
    bool is_whole = read_version(&block, &lists[0], &kept);
    for (size_t age = 1; age < versions; age++) {
        read_version(&block, &lists[age], &kept);
    }
    if (block.failed || !is_whole) { // the redefinition reports the class again
        pm_buffer_free(&block);
        return NULL;
    }
    link_parts((pm_hotspot_method *)block.bytes, kept, (char *)block.bytes + array_size);
    *count = kept;
    return (pm_hotspot_method *)block.bytes;
}

pm_hotspot_method *pm_hotspot_class_methods(jvmtiEnv *jvmti, JNIEnv *jni, jclass type,
                                            size_t *count) {
    *count = 0;
    return usable ? read_class(jvmti, jni, type, count) : NULL;
}

// A Method's number is its index, unless a redefinition has added methods. This is called inside
// code events, where Java must not be called.
uint64_t pm_hotspot_method_address(JNIEnv *jni, jclass type, jmethodID id) {
    if (!usable || klass_field == NULL) {
        return 0;
    }
    method_list list = list_of(klass_of(jni, type));
    uintptr_t ids = pm_vm_read(list.klass, layout.ids);
    size_t count = ids != 0 ? pm_vm_item(ids, 0) : 0;
    for (size_t i = 0; i < count && i < list.length; i++) {
        if (pm_vm_item(ids, i + 1) == (uintptr_t)id) {
            uintptr_t method = method_at(&list, i);
            uintptr_t constant = const_method_of(&list, method);
            return constant != 0 && id_of(&list, constant) == id ? checked(&list, method) : 0;
        }
    }
    return 0;
}

uint64_t pm_hotspot_method_of(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id) {
    if (!usable || id == NULL) {
        return 0;
    }
    if (ids_are_pointers) {
        return pm_vm_item((uintptr_t)id, 0);
    }
    jclass type = NULL;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &type) != JVMTI_ERROR_NONE) {
        return 0;
    }
    uint64_t address = pm_hotspot_method_address(jni, type, id);
    (*jni)->DeleteLocalRef(jni, type);
    return address;
}

// The interpreter counts calls. Compiled code does not, but to get to the top tier, a method must
// have been called again after it had become hot.
bool pm_hotspot_method_has_returned(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, unsigned frames) {
    uintptr_t method = pm_hotspot_method_of(jvmti, jni, id);
    if (method == 0 || !layout.counters.found || !layout.calls.found || !layout.code.found ||
        !layout.tier.found) {
        return false;
    }
    uintptr_t counters = pm_vm_read_safely(method, layout.counters);
    uintptr_t code = pm_vm_read_safely(method, layout.code);
    return pm_vm_read_safely(counters, layout.calls) >> layout.counter_shift > frames ||
           pm_vm_read_safely(code, layout.tier) == TOP_TIER;
}

static bool agrees_with_jvmti(jvmtiEnv *jvmti, const pm_hotspot_method *method) {
    char *name = NULL;
    jint count = 0;
    jvmtiLineNumberEntry *lines = NULL;
    (*jvmti)->GetMethodName(jvmti, method->id, &name, NULL, NULL);
    (*jvmti)->GetLineNumberTable(jvmti, method->id, &count, &lines);
    bool agrees =
        name != NULL && strcmp(name, method->name) == 0 && (uint32_t)count == method->line_count;
    for (jint i = 0; agrees && i < count; i++) {
        agrees = lines[i].start_location == method->lines[i].bci &&
                 lines[i].line_number == method->lines[i].line;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)lines);
    return agrees;
}

// Reads one small class both ways.
static bool passes_check(jvmtiEnv *jvmti, JNIEnv *jni) {
    jclass type = (*jni)->FindClass(jni, "java/lang/Object");
    jint id_count = 0;
    jmethodID *ids = NULL;
    if (type == NULL ||
        (*jvmti)->GetClassMethods(jvmti, type, &id_count, &ids) != JVMTI_ERROR_NONE) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)ids);
    size_t count = 0;
    pm_hotspot_method *methods = read_class(jvmti, jni, type, &count);
    bool passes = id_count > 0 && count >= (size_t)id_count; // old versions come last
    for (jint i = 0; passes && i < id_count; i++) {
        passes = agrees_with_jvmti(jvmti, &methods[i]);
    }
    ids_are_pointers = passes && pm_release_of(jvmti) <= LAST_JDK_WITH_POINTER_IDS &&
                       pm_vm_item((uintptr_t)methods[0].id, 0) == methods[0].address;
    free(methods);
    return passes;
}

bool pm_hotspot_methods_init(jvmtiEnv *jvmti, JNIEnv *jni) {
    if (!find_layout(jvmti) || (*jni)->PushLocalFrame(jni, 8) != JNI_OK) {
        return false;
    }
    jclass type = find_unsafe(jni, "jdk/internal/misc/Unsafe", "Ljdk/internal/misc/Unsafe;");
    type = type != NULL ? type : find_unsafe(jni, "sun/misc/Unsafe", "Lsun/misc/Unsafe;");
    if (type != NULL) {
        try_field_id(jni, type);
        usable = passes_check(jvmti, jni);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return usable;
}

bool pm_hotspot_shares_classes(void) {
    const bool *shared = pm_vm_flag("UseSharedSpaces", NULL);
    return shared != NULL && *shared;
}
