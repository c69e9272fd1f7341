// Finds where virtual threads keep their frames (perfmap/virtual_threads.h). HotSpot's tables have
// its own structures, and Unsafe has those of Java's classes.
#include "hotspot/hotspot.h"

#include "hotspot/tables.h"

#include <stdatomic.h>

static pm_virtual_layout layout;
static atomic_bool known;

// Once a question has failed, the later ones are not asked, and all answers are 0.
typedef struct {
    JNIEnv *jni;
    jclass class_type, unsafe_type;
    jobject unsafe;
    jmethodID for_name, field_offset, get_long;
    bool failed;
} inquiry;

static bool threw(JNIEnv *jni) {
    bool pending = (*jni)->ExceptionCheck(jni);
    (*jni)->ExceptionClear(jni);
    return pending;
}

static bool goes_on(inquiry *ask) {
    ask->failed |= threw(ask->jni);
    return !ask->failed;
}

static jmethodID unsafe_method(inquiry *ask, const char *name, const char *descriptor) {
    JNIEnv *jni = ask->jni;
    return goes_on(ask) ? (*jni)->GetMethodID(jni, ask->unsafe_type, name, descriptor) : NULL;
}

static void begin(inquiry *ask) {
    JNIEnv *jni = ask->jni;
    ask->class_type = (*jni)->FindClass(jni, "java/lang/Class");
    if (goes_on(ask)) {
        ask->for_name = (*jni)->GetStaticMethodID(
            jni, ask->class_type, "forName",
            "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    }
    if (goes_on(ask)) {
        ask->unsafe_type = (*jni)->FindClass(jni, "jdk/internal/misc/Unsafe");
    }
    ask->field_offset =
        unsafe_method(ask, "objectFieldOffset", "(Ljava/lang/Class;Ljava/lang/String;)J");
    ask->get_long = unsafe_method(ask, "getLong", "(Ljava/lang/Object;J)J");
    jfieldID instance = goes_on(ask) ? (*jni)->GetStaticFieldID(jni, ask->unsafe_type, "theUnsafe",
                                                                "Ljdk/internal/misc/Unsafe;")
                                     : NULL;
    if (goes_on(ask)) {
        ask->unsafe = (*jni)->GetStaticObjectField(jni, ask->unsafe_type, instance);
    }
}

static jstring string_of(inquiry *ask, const char *text) {
    return goes_on(ask) ? (*ask->jni)->NewStringUTF(ask->jni, text) : NULL;
}

// Not FindClass, which would initialise a class that the program may never use.
static jclass class_named(inquiry *ask, const char *name) {
    JNIEnv *jni = ask->jni;
    jstring string = string_of(ask, name);
    jclass type = goes_on(ask) ? (*jni)->CallStaticObjectMethod(jni, ask->class_type, ask->for_name,
                                                                string, JNI_FALSE, NULL)
                               : NULL;
    return goes_on(ask) ? type : NULL;
}

// 0 when the class has no such field.
static uint32_t try_offset(inquiry *ask, jclass type, const char *field) {
    JNIEnv *jni = ask->jni;
    jstring name = string_of(ask, field);
    if (!goes_on(ask)) {
        return 0;
    }
    jlong offset = (*jni)->CallLongMethod(jni, ask->unsafe, ask->field_offset, type, name);
    return threw(jni) ? 0 : (uint32_t)offset;
}

static uint32_t offset_of(inquiry *ask, jclass type, const char *field) {
    uint32_t offset = try_offset(ask, type, field);
    ask->failed |= offset == 0;
    return offset;
}

// A chunk's frames follow its fields. The low bits of a class's layout helper are flags.
static uint32_t instance_size(inquiry *ask, jclass type) {
    JNIEnv *jni = ask->jni;
    pm_vm_field klass_offset = pm_vm_find("java_lang_Class::_klass_offset");
    pm_vm_field helper = pm_vm_find("Klass::_layout_helper");
    ask->failed |= !klass_offset.found || !helper.found;
    jlong klass = goes_on(ask) ? (*jni)->CallLongMethod(jni, ask->unsafe, ask->get_long, type,
                                                        (jlong)pm_vm_read(0, klass_offset))
                               : 0;
    return goes_on(ask) ? (uint32_t)pm_vm_read((uintptr_t)klass, helper) & ~7U : 0;
}

static void find_chunks(inquiry *ask) {
    jclass chunk = class_named(ask, "jdk.internal.vm.StackChunk");
    layout.tail = offset_of(ask, class_named(ask, "jdk.internal.vm.Continuation"), "tail");
    layout.parent = offset_of(ask, chunk, "parent");
    layout.sp = offset_of(ask, chunk, "sp");
    layout.frames = instance_size(ask, chunk);
    layout.bottom = try_offset(ask, chunk, "bottom");
    if (layout.bottom == 0) {
        layout.bottom = offset_of(ask, chunk, "size");
        layout.arguments = offset_of(ask, chunk, "argsize");
    }
}

static void find_names(inquiry *ask) {
    enum { PADDED_ELEMENTS = 24 }; // JDK 21 without compressed class pointers
    JNIEnv *jni = ask->jni;
    jclass string = class_named(ask, "java.lang.String");
    layout.coder = offset_of(ask, string, "coder");
    layout.value = offset_of(ask, string, "value");
    jclass bytes = class_named(ask, "[B");
    // The public method's type differs between JDKs.
    jmethodID base = unsafe_method(ask, "arrayBaseOffset0", "(Ljava/lang/Class;)I");
    if (goes_on(ask)) {
        layout.elements = (uint32_t)(*jni)->CallIntMethod(jni, ask->unsafe, base, bytes);
        layout.length = layout.elements - (layout.elements == PADDED_ELEMENTS ? 8 : 4);
    }
}

static bool find_fields(JNIEnv *jni) {
    enum { REFERENCES = 32 };
    if ((*jni)->PushLocalFrame(jni, REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    inquiry ask = {.jni = jni};
    begin(&ask);
    jclass thread = class_named(&ask, "java.lang.Thread");
    layout.continuation = offset_of(&ask, thread, "cont");
    layout.id = offset_of(&ask, thread, "tid");
    layout.name = offset_of(&ask, thread, "name");
    find_chunks(&ask);
    find_names(&ask);
    bool found = goes_on(&ask);
    (*jni)->PopLocalFrame(jni, NULL);
    return found;
}

static bool is_on(const char *flag, bool otherwise) {
    const bool *value = pm_vm_flag(flag, NULL);
    return value != NULL ? *value : otherwise;
}

// The address that a field of ZGC's table of globals holds, or 0.
static uintptr_t global_of(const char *table, const char *field) {
    pm_vm_field instance = pm_vm_find(table);
    pm_vm_field pointer = pm_vm_find(field);
    return instance.found && pointer.found ? pm_vm_read(pm_vm_read(0, instance), pointer) : 0;
}

static bool find_colours(void) {
    if (!is_on("ZGenerational", true)) {
        layout.bad_mask = global_of("XGlobalsForVMStructs::_instance_p",
                                    "XGlobalsForVMStructs::_XAddressBadMask");
        return layout.bad_mask != 0;
    }
    const char *table = "ZGlobalsForVMStructs::_instance_p";
    layout.bad_mask = global_of(table, "ZGlobalsForVMStructs::_ZPointerLoadBadMask");
    layout.colour_shift = global_of(table, "ZGlobalsForVMStructs::_ZPointerLoadShift");
    return layout.bad_mask != 0 && layout.colour_shift != 0;
}

static bool find_pointers(void) {
    if (is_on("UseZGC", false)) {
        return find_colours();
    }
    layout.forwards = is_on("UseShenandoahGC", false);
    layout.compressed = is_on("UseCompressedOops", true);
    pm_vm_field base = pm_vm_find("CompressedOops::_base CompressedOops::_narrow_oop._base");
    pm_vm_field shift = pm_vm_find("CompressedOops::_shift CompressedOops::_narrow_oop._shift");
    if (!base.found || !shift.found) {
        return false;
    }
    layout.heap_base = pm_vm_read(0, base);
    layout.heap_shift = (uint32_t)pm_vm_read(0, shift);
    return true;
}

bool pm_hotspot_virtual_init(jvmtiEnv *jvmti, JNIEnv *jni) {
    pm_vm_field carrier = pm_vm_find("JavaThread::_threadObj");
    pm_vm_field mounted = pm_vm_find("JavaThread::_vthread");
    if (!mounted.found) {
        return true;
    }
    layout.carrier = (uint32_t)carrier.position;
    layout.mounted = (uint32_t)mounted.position;
    known = carrier.found && find_pointers() && find_fields(jni) &&
            pm_hotspot_locate_key(pm_hotspot_own_thread(jvmti, jni), &layout);
    return known;
}

const pm_virtual_layout *pm_hotspot_virtual_layout(void) {
    return known ? &layout : NULL;
}
