#include "imports.h"

#include "buffer.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum {
    CALL_SLOT = R_AARCH64_JUMP_SLOT,
    ADDRESS_SLOT = R_AARCH64_GLOB_DAT,
    POINTER = R_AARCH64_ABS64,
};
#endif

typedef struct {
    const char *name;
    uintptr_t base;
    const ElfW(Phdr) * segments; // null when the library has not been found
    size_t segment_count;
} library;

typedef struct {
    const pm_import *imports;
    size_t count;
    bool to_hooks;
    bool changed;
    uintptr_t allocator; // an address in the library that has malloc
} redirection;

static void *pointer_to(uintptr_t address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF gives only numbers
}

void pm_imports_resolve(const pm_import *imports, size_t count) {
    for (const pm_import *import = imports; import < imports + count; import++) {
        if (*import->target == NULL) {
            *import->target = dlsym(RTLD_DEFAULT, import->name);
        }
    }
}

static const ElfW(Phdr) * find_segment(const library *object, uint32_t type) {
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == type) {
            return &object->segments[i];
        }
    }
    return NULL;
}

// Whether the address is in a loaded segment that has all of `flags`.
static bool holds(const library *object, uintptr_t address, uint32_t flags) {
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            address - object->base - segment->p_vaddr < segment->p_memsz) {
            return true;
        }
    }
    return false;
}

static uintptr_t dynamic_number(const library *object, int64_t tag) {
    const ElfW(Phdr) *segment = find_segment(object, PT_DYNAMIC);
    const ElfW(Dyn) *entry = segment != NULL ? pointer_to(object->base + segment->p_vaddr) : NULL;
    for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

// glibc adds the base to these entries, and musl does not.
static const void *dynamic_pointer(const library *object, int64_t tag) {
    uintptr_t value = dynamic_number(object, tag);
    return pointer_to(value == 0 || holds(object, value, 0) ? value : object->base + value);
}

// The loader protects the whole pages of the RELRO segment.
static bool replace(const library *object, void **slot, void *from, void *to) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_size;
    const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO);
    uintptr_t start = relro != NULL ? object->base + relro->p_vaddr : 0;
    bool protected = relro != NULL && page >= (start & -page_size) &&
                     page < ((start + relro->p_memsz) & -page_size);
    if (protected && mprotect(pointer_to(page), page_size, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    bool replaced =
        __atomic_compare_exchange_n(slot, &from, to, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    if (protected) {
        mprotect(pointer_to(page), page_size, PROT_READ);
    }
    return replaced;
}

// A slot that leads anywhere else belongs to another allocator or another profiler.
static bool leads_to_target(const library *object, const ElfW(Rela) * relocation,
                            const ElfW(Sym) * symbol, const void *value, const void *target) {
    bool defined = symbol->st_shndx != SHN_UNDEF;
    if (ELF64_R_TYPE(relocation->r_info) != CALL_SLOT) {
        return value == target;
    }
    // A program that is not position-independent may offer its own stub as the function.
    if (!defined && symbol->st_value != 0) {
        return false;
    }
    bool bound_to_own = defined && (uintptr_t)value == object->base + symbol->st_value;
    bool not_bound_yet = holds(object, (uintptr_t)value, PF_X) && !bound_to_own;
    return value == target || not_bound_yet;
}

static const pm_import *find_import(const redirection *job, const char *name) {
    for (const pm_import *import = job->imports; import < job->imports + job->count; import++) {
        if (*import->target != NULL && strcmp(import->name, name) == 0) {
            return import;
        }
    }
    return NULL;
}

static void redirect_slots(redirection *job, const library *object, int64_t table_tag,
                           int64_t size_tag) {
    const ElfW(Rela) *table = dynamic_pointer(object, table_tag);
    const ElfW(Sym) *symbols = dynamic_pointer(object, DT_SYMTAB);
    const char *names = dynamic_pointer(object, DT_STRTAB);
    if (table == NULL || symbols == NULL || names == NULL) {
        return;
    }
    size_t count = dynamic_number(object, size_tag) / sizeof *table;
    for (const ElfW(Rela) *relocation = table; relocation < table + count; relocation++) {
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if (type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) {
            continue;
        }
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        const pm_import *import = find_import(job, names + symbol->st_name);
        uintptr_t address = object->base + relocation->r_offset;
        if (import == NULL || address % sizeof(void *) != 0 || !holds(object, address, PF_W) ||
            (import->outside_allocator && holds(object, job->allocator, 0))) {
            continue;
        }
        void **slot = pointer_to(address);
        void *value = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (job->to_hooks && leads_to_target(object, relocation, symbol, value, *import->target)) {
            job->changed |= replace(object, slot, value, import->hook);
        } else if (!job->to_hooks && value == import->hook) {
            job->changed |= replace(object, slot, value, *import->target);
        }
    }
}

static int add_name(struct dl_phdr_info *object, size_t size, void *names) {
    (void)size;
    pm_buffer_add_string(names, object->dlpi_name != NULL ? object->dlpi_name : "");
    return 0;
}

static int find_named(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    library *wanted = data;
    if (strcmp(object->dlpi_name != NULL ? object->dlpi_name : "", wanted->name) != 0) {
        return 0;
    }
    *wanted = (library){wanted->name, object->dlpi_addr, object->dlpi_phdr, object->dlpi_phnum};
    return 1;
}

// The loader lists a library before it has relocated it. Opening it waits for that, and keeps it
// from being unloaded.
static void redirect_library(redirection *job, const char *name, bool is_program) {
    void *handle = dlopen(is_program ? NULL : name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == NULL) {
        return;
    }
    library object = {.name = name};
    dl_iterate_phdr(find_named, &object);
    if (!holds(&object, (uintptr_t)pm_imports_redirect, 0)) {
        redirect_slots(job, &object, DT_RELA, DT_RELASZ);
        redirect_slots(job, &object, DT_JMPREL, DT_PLTRELSZ);
    }
    dlclose(handle);
}

bool pm_imports_redirect(const pm_import *imports, size_t count, bool to_hooks) {
    redirection job = {imports, count, to_hooks, false, (uintptr_t)dlsym(RTLD_DEFAULT, "malloc")};
    pm_buffer names = {0};
    dl_iterate_phdr(add_name, &names);
    for (size_t at = 0; at < names.size && !names.failed;) {
        const char *name = (const char *)names.bytes + at;
        redirect_library(&job, name, at == 0);
        at += strlen(name) + 1;
    }
    pm_buffer_free(&names);
    return job.changed;
}

static int read_generation(struct dl_phdr_info *object, size_t size, void *generation) {
    (void)size;
    *(uint64_t *)generation = object->dlpi_adds;
    return 1;
}

uint64_t pm_imports_generation(void) {
    uint64_t generation = 0;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}
