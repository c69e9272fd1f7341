// The static (USDT) probes of provider `perfmap`. doc/tracing.md lists their arguments.
//
// A tracer raises a probe's semaphore while it listens. Callers test PM_PROBE_ENABLED before they
// prepare any argument. Every function here may be called on any thread, also during a collection:
// none blocks, allocates or calls the JVM.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PM_PROBES(X)                                                                               \
    X(vm_init)                                                                                     \
    X(vm_death)                                                                                    \
    X(gc_begin)                                                                                    \
    X(gc_end)                                                                                      \
    X(method_compiled)                                                                             \
    X(method_unloaded)                                                                             \
    X(thread_start)                                                                                \
    X(thread_end)                                                                                  \
    X(method_entry)                                                                                \
    X(method_return)                                                                               \
    X(alloc)                                                                                       \
    X(lock_wait)

// sys/sdt.h fixes these names.
#define PM_PROBE_DECLARE(probe)                                                                    \
    extern volatile unsigned short perfmap_##probe##_semaphore                                     \
        __attribute__((visibility("hidden")));
PM_PROBES(PM_PROBE_DECLARE)

#define PM_PROBE_ENABLED(probe) __builtin_expect(perfmap_##probe##_semaphore != 0, 0)

// A method as probes name it: "com.shop.Cart", "total", "(I)J".
typedef struct {
    const char *class_name, *name, *descriptor;
} pm_probe_method;

void pm_probe_vm_init(void);
void pm_probe_vm_death(void);
void pm_probe_gc_begin(void);
void pm_probe_gc_end(void);
// `class_signature` is as JVMTI gives it, "Lcom/shop/Cart;". Not for code that is only replayed.
void pm_probe_method_compiled(const char *class_signature, const char *name, const char *descriptor,
                              const void *code, uint64_t size);
void pm_probe_method_unloaded(const void *code);
// Both are called on the thread itself.
void pm_probe_thread_start(const char *name);
void pm_probe_thread_end(const char *name);
void pm_probe_method_entry(const pm_probe_method *method);
void pm_probe_method_return(const pm_probe_method *method, uint64_t nanoseconds, bool threw);
// `signature` is that of the object's class. `weight` is the bytes that the sample stands for.
void pm_probe_alloc(const char *signature, uint64_t size, uint64_t weight);
void pm_probe_lock_wait(const char *signature, uint64_t nanoseconds);

#ifdef __cplusplus
}
#endif
