// From a class to its Methods. A jmethodID stopped being a pointer to a Method in JDK 26
// (JDK-8268406), so this goes the other way: Class, Klass, its Methods, and then each one's id.
#include "hotspot.h"

#include "hotspot_tables.h"

#include <stdlib.h>

static struct {
    pm_vm_field methods, ids, array_length, array_items;
    pm_vm_field const_method, code_size, number;
    size_t const_method_size; // the bytecodes follow it
    jlong klass_offset;       // in a java.lang.Class
} layout;

// The Klass is in a hidden field. JNI reads it through a field id made from its offset, but
// -Xcheck:jni aborts on such an id; Unsafe.getLong is always allowed, but is a call into Java.
static jfieldID klass_field;
static jobject unsafe;
static jmethodID get_long;
static bool usable;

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

static bool find_layout(void) {
    layout.methods = pm_vm_find("InstanceKlass::_methods");
    layout.ids = pm_vm_find("InstanceKlass::_methods_jmethod_ids");
    layout.array_length = pm_vm_find("Array<int>::_length");
    layout.array_items = pm_vm_find("Array<Method*>::_data");
    layout.const_method = pm_vm_find("Method::_constMethod");
    layout.code_size = pm_vm_find("ConstMethod::_code_size");
    layout.number = pm_vm_find("ConstMethod::_method_idnum");
    layout.const_method_size = pm_vm_size_of("ConstMethod");
    pm_vm_field offset = pm_vm_find("java_lang_Class::_klass_offset");
    layout.klass_offset = offset.found ? (jlong)pm_vm_read(0, offset) : 0;
    return layout.methods.found && layout.ids.found && layout.array_length.found &&
           layout.array_items.found && layout.const_method.found && layout.code_size.found &&
           layout.number.found && layout.const_method_size != 0 && layout.klass_offset != 0;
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

bool pm_hotspot_methods_init(jvmtiEnv *jvmti, JNIEnv *jni) {
    if (!find_layout() || (*jni)->PushLocalFrame(jni, 4) != JNI_OK) {
        return false;
    }
    jclass type = find_unsafe(jni, "jdk/internal/misc/Unsafe", "Ljdk/internal/misc/Unsafe;");
    type = type != NULL ? type : find_unsafe(jni, "sun/misc/Unsafe", "Lsun/misc/Unsafe;");
    size_t count = 0;
    if (type != NULL) {
        try_field_id(jni, type);
        usable = true;
        free(pm_hotspot_class_methods(jvmti, jni, type, &count));
    }
    (*jni)->PopLocalFrame(jni, NULL);
    usable = count > 0;
    return usable;
}

// A redefinition may retire the array and its Methods at any moment. Their memory stays mapped as
// long as the class lives, but is reused, so a pointer is followed only if the array was still the
// class's own after the pointer was read.
static bool is_current(uintptr_t klass, uintptr_t array) {
    return pm_vm_read(klass, layout.methods) == array;
}

static bool read_method(uintptr_t klass, uintptr_t array, size_t index, pm_hotspot_method *method) {
    uintptr_t address = pm_vm_item(array + layout.array_items.position, index);
    if (!is_current(klass, array)) {
        return false;
    }
    uintptr_t constant = pm_vm_read(address, layout.const_method);
    if (!is_current(klass, array)) {
        return false;
    }
    // The table of ids starts with its length.
    size_t number = pm_vm_read(constant, layout.number);
    uintptr_t ids = pm_vm_read(klass, layout.ids);
    bool has_id = ids != 0 && number < pm_vm_item(ids, 0);
    *method = (pm_hotspot_method){
        .id = has_id ? pm_vm_pointer(pm_vm_item(ids, number + 1)) : NULL,
        .address = address,
        .bytecodes = constant + layout.const_method_size,
        .bytecodes_size = (uint32_t)pm_vm_read(constant, layout.code_size),
    };
    return method->id != NULL && pm_vm_read(klass, layout.ids) == ids && is_current(klass, array);
}

static bool is_abstract(jvmtiEnv *jvmti, const pm_hotspot_method *method) {
    jboolean is_native = JNI_FALSE;
    return method->bytecodes_size == 0 &&
           ((*jvmti)->IsMethodNative(jvmti, method->id, &is_native) != JVMTI_ERROR_NONE ||
            !is_native);
}

// HotSpot makes a method's id when it is first asked for.
static bool make_ids(jvmtiEnv *jvmti, jclass type) {
    jint count = 0;
    jmethodID *ids = NULL;
    if ((*jvmti)->GetClassMethods(jvmti, type, &count, &ids) != JVMTI_ERROR_NONE) {
        return false;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)ids);
    return count > 0; // so it is no array or primitive class, which have another kind of Klass
}

pm_hotspot_method *pm_hotspot_class_methods(jvmtiEnv *jvmti, JNIEnv *jni, jclass type,
                                            size_t *count) {
    *count = 0;
    uintptr_t klass = usable && make_ids(jvmti, type) ? klass_of(jni, type) : 0;
    if (klass == 0) {
        return NULL;
    }
    uintptr_t array = pm_vm_read(klass, layout.methods);
    size_t length = pm_vm_read(array, layout.array_length);
    pm_hotspot_method *methods = is_current(klass, array) ? calloc(length, sizeof *methods) : NULL;
    for (size_t i = 0; methods != NULL && i < length; i++) {
        if (read_method(klass, array, i, &methods[*count]) &&
            !is_abstract(jvmti, &methods[*count])) {
            ++*count;
        }
    }
    return methods;
}
