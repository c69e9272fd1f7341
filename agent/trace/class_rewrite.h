// Rewrites chosen methods of a class file so that each runs as if it were written:
//
//     long start = Hooks.hook(SITE, ENTER, 0);
//     try {
//         BODY, with `Hooks.hook(SITE, RETURN, start);` before each return
//     } catch (Throwable thrown) {
//         Hooks.hook(SITE, THROW, start);
//         throw thrown;
//     }
//
// The start time lives in the frame, so it is right under recursion and inlining, and follows a
// virtual thread from one carrier to the next. One method serves all three events so that each
// needs the same stack: a call that had room to enter has room to leave. Should an exit overflow
// all the same, that error is dropped, because the body has had its effects and its outcome must
// stand.
//
// No class is loaded and no type inferred. The bytes need not be valid. Thread-safe.
#pragma once

#include "class_bytes.h"

#ifdef __cplusplus
extern "C" {
#endif

// Loaders that hide their parent's classes, as OSGi's do, still pass `java.*` to the boot loader.
#define PM_HOOKS_CLASS "java/perfmap/Hooks"
#define PM_HOOKS_DOTTED "java.perfmap.Hooks"
#define PM_HOOK "hook", "(IIJ)J"
// The hook calls the native method while the field is true.
#define PM_HOOK_NATIVE "call", "(IIJ)J"
#define PM_HOOKS_ON "on", "Z"

typedef enum { PM_HOOK_ENTER, PM_HOOK_RETURN, PM_HOOK_THROW } pm_hook_event;

// JVMS 4.6
enum {
    PM_ACCESS_PUBLIC = 0x1,
    PM_ACCESS_PRIVATE = 0x2,
    PM_ACCESS_STATIC = 0x8,
    PM_ACCESS_FINAL = 0x10,
    PM_ACCESS_BRIDGE = 0x40,
    PM_ACCESS_NATIVE = 0x100,
    PM_ACCESS_ABSTRACT = 0x400,
    PM_ACCESS_STRICT = 0x800, // of a field: a constructor must set it before it calls super()
};

typedef struct {
    pm_class_text class_name, name, descriptor; // as the file spells them
    uint32_t access;
    bool intrinsic;       // annotated as a method that the JIT replaces
    bool switches_thread; // annotated as a part of mounting a virtual thread
} pm_class_method;

typedef struct pm_class_chooser {
    // Whether to rewrite the method, and the number that it will pass to the hooks.
    bool (*choose)(struct pm_class_chooser *chooser, const pm_class_method *method, uint32_t *site);
    // Follows each choice. `refusal` is a static phrase when the method stays as it was, else null.
    void (*report)(struct pm_class_chooser *chooser, uint32_t site, const char *refusal);
} pm_class_chooser;

// Writes the new class to `out`, or nothing when no method was rewritten. Returns null, or a static
// phrase that says why the whole class must stay as it is, whatever was reported of its methods.
const char *pm_class_rewrite(const uint8_t *bytes, size_t size, pm_class_chooser *chooser,
                             pm_buffer *out);

// Writes the class that holds the hook.
void pm_class_write_hooks(pm_buffer *out);

#ifdef __cplusplus
}
#endif
