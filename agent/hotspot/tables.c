#include "hotspot/tables.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

// The low bits of a flag's `_flags` say who set it, and zero means nobody (jvmFlag.hpp).
enum { FLAG_ORIGIN_MASK = 15 };

// Both tables are arrays that end at an entry without a type name.
static struct {
    const char *entries;
    uintptr_t stride, type, name, field_type, is_static, offset, address;
} fields;

static struct {
    const char *entries;
    uintptr_t stride, name, size;
} types;

static const void *pointer_at(const char *at) {
    const void *pointer = NULL;
    memcpy(&pointer, at, sizeof pointer);
    return pointer;
}

static uintptr_t number_at(const char *at) {
    return (uintptr_t)pointer_at(at);
}

static bool import(void *library, const char *suffix, void *value) {
    char name[64];
    (void)snprintf(name, sizeof name, "gHotSpotVM%s", suffix);
    const void *symbol = dlsym(library, name);
    if (symbol != NULL) {
        memcpy(value, symbol, sizeof(uintptr_t));
    }
    return symbol != NULL;
}

void pm_vm_open(JavaVM *vm) {
    // A program that embeds the JVM may have loaded it without making its symbols global.
    Dl_info info;
    if (sizeof(uintptr_t) != sizeof(uint64_t) || dladdr((void *)(*vm)->DestroyJavaVM, &info) == 0) {
        return;
    }
    void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library != NULL && import(library, "TypeEntryArrayStride", &types.stride) &&
        import(library, "TypeEntryTypeNameOffset", &types.name) &&
        import(library, "TypeEntrySizeOffset", &types.size) &&
        import(library, "StructEntryArrayStride", &fields.stride) &&
        import(library, "StructEntryTypeNameOffset", &fields.type) &&
        import(library, "StructEntryFieldNameOffset", &fields.name) &&
        import(library, "StructEntryTypeStringOffset", &fields.field_type) &&
        import(library, "StructEntryIsStaticOffset", &fields.is_static) &&
        import(library, "StructEntryOffsetOffset", &fields.offset) &&
        import(library, "StructEntryAddressOffset", &fields.address)) {
        import(library, "Types", &types.entries);
        import(library, "Structs", &fields.entries);
    }
}

size_t pm_vm_size_of(const char *type) {
    for (const char *entry = types.entries; entry != NULL; entry += types.stride) {
        const char *name = pointer_at(entry + types.name);
        if (name == NULL) {
            break;
        }
        if (strcmp(name, type) == 0) {
            return number_at(entry + types.size);
        }
    }
    return 0;
}

static pm_vm_field field_of(const char *entry) {
    // Pointers and embedded structures have no integer's size, or no type at all.
    const char *type = pointer_at(entry + fields.field_type);
    size_t width = type != NULL ? pm_vm_size_of(type) : 0;
    int32_t is_static = 0;
    memcpy(&is_static, entry + fields.is_static, sizeof is_static);
    return (pm_vm_field){
        .found = true,
        .width = width == 1 || width == 2 || width == 4 ? (uint8_t)width : sizeof(uintptr_t),
        .position = number_at(entry + (is_static != 0 ? fields.address : fields.offset)),
    };
}

static bool equals(const char *text, const char *part, size_t length) {
    return text != NULL && text[0] == part[0] && strncmp(text, part, length) == 0 &&
           text[length] == '\0';
}

static pm_vm_field find_one(const char *name, size_t length) {
    size_t type_length = strcspn(name, ":");
    size_t skipped = type_length + strlen("::");
    for (const char *entry = fields.entries; entry != NULL; entry += fields.stride) {
        const char *type = pointer_at(entry + fields.type);
        if (type == NULL) {
            break;
        }
        if (equals(type, name, type_length) &&
            equals(pointer_at(entry + fields.name), name + skipped, length - skipped)) {
            return field_of(entry);
        }
    }
    return (pm_vm_field){0};
}

pm_vm_field pm_vm_find(const char *names) {
    pm_vm_field field = {0};
    while (!field.found && *names != '\0') {
        size_t length = strcspn(names, " ");
        field = find_one(names, length);
        names += length + strspn(names + length, " ");
    }
    return field;
}

bool *pm_vm_flag(const char *name, bool *is_default) {
    pm_vm_field table = pm_vm_find("JVMFlag::flags Flag::flags");
    pm_vm_field count = pm_vm_find("JVMFlag::numFlags Flag::numFlags");
    pm_vm_field flag_name = pm_vm_find("JVMFlag::_name Flag::_name");
    pm_vm_field value = pm_vm_find("JVMFlag::_addr Flag::_addr");
    pm_vm_field origin = pm_vm_find("JVMFlag::_flags Flag::_flags");
    size_t size = pm_vm_size_of("JVMFlag");
    size = size != 0 ? size : pm_vm_size_of("Flag");
    if (!table.found || !count.found || !flag_name.found || !value.found || !origin.found ||
        size == 0) {
        return NULL;
    }
    const char *flag = pm_vm_pointer(pm_vm_read(0, table));
    for (size_t left = pm_vm_read(0, count); left > 0; left--, flag += size) {
        if (equals(pointer_at(flag + flag_name.position), name, strlen(name))) {
            if (is_default != NULL) {
                *is_default = (pm_vm_read((uintptr_t)flag, origin) & FLAG_ORIGIN_MASK) == 0;
            }
            return pm_vm_pointer(pm_vm_read((uintptr_t)flag, value));
        }
    }
    return NULL;
}
