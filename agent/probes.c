#include "probes.h"

#include <stddef.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): sys/sdt.h's switch
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

// Tracers look for semaphores in this section.
#define DEFINE_SEMAPHORE(probe)                                                                    \
    volatile unsigned short perfmap_##probe##_semaphore __attribute__((section(".probes")));
PM_PROBES(DEFINE_SEMAPHORE)

enum { MAX_CLASS_NAME = 1024 };

void pm_probe_vm_init(void) {
    STAP_PROBE(perfmap, vm_init);
}

void pm_probe_vm_death(void) {
    STAP_PROBE(perfmap, vm_death);
}

void pm_probe_gc_begin(void) {
    STAP_PROBE(perfmap, gc_begin);
}

void pm_probe_gc_end(void) {
    STAP_PROBE(perfmap, gc_end);
}

// As Class.getName() spells it: com.shop.Cart, or [Lcom.shop.Cart; for an array.
static const char *name_class(const char *signature, char dotted[MAX_CLASS_NAME]) {
    bool is_plain = signature[0] == 'L';
    size_t length = 0;
    for (const char *at = signature + is_plain;
         *at != '\0' && !(is_plain && *at == ';') && length < MAX_CLASS_NAME - 1; at++) {
        dotted[length++] = (char)(*at == '/' ? '.' : *at);
    }
    dotted[length] = '\0';
    // A probe's assembly names only the pointer, so the compiler could drop the stores above.
    __asm__ volatile("" : : "r"(dotted) : "memory");
    return dotted;
}

void pm_probe_method_compiled(const char *class_signature, const char *name, const char *descriptor,
                              const void *code, uint64_t size) {
    char text[MAX_CLASS_NAME];
    const char *class_name = name_class(class_signature, text);
    STAP_PROBE5(perfmap, method_compiled, class_name, name, descriptor, code, size);
}

void pm_probe_method_unloaded(const void *code) {
    STAP_PROBE1(perfmap, method_unloaded, code);
}

void pm_probe_thread_start(const char *name) {
    STAP_PROBE1(perfmap, thread_start, name);
}

void pm_probe_thread_end(const char *name) {
    STAP_PROBE1(perfmap, thread_end, name);
}

void pm_probe_method_entry(const pm_probe_method *method) {
    STAP_PROBE3(perfmap, method_entry, method->class_name, method->name, method->descriptor);
}

void pm_probe_method_return(const pm_probe_method *method, uint64_t nanoseconds, bool threw) {
    uint64_t exception = threw;
    STAP_PROBE5(perfmap, method_return, method->class_name, method->name, method->descriptor,
                nanoseconds, exception);
}

void pm_probe_alloc(const char *signature, uint64_t size, uint64_t weight) {
    char text[MAX_CLASS_NAME];
    const char *class_name = name_class(signature, text);
    STAP_PROBE3(perfmap, alloc, class_name, size, weight);
}

void pm_probe_lock_wait(const char *signature, uint64_t nanoseconds) {
    char text[MAX_CLASS_NAME];
    const char *class_name = name_class(signature, text);
    STAP_PROBE2(perfmap, lock_wait, class_name, nanoseconds);
}
