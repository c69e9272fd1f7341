// The library's entry points.
//
// A JVM can load several copies of the library, from different paths, and must still have one
// agent. Each copy carries an ELF note that leads to its pm_control, and all use the one of the
// copy that was loaded first. No copy is ever unloaded.
#include "control.h"

#include <jvmti.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef pm_attach_result control_function(JavaVM *vm, const char *text, bool at_launch);

typedef struct {
    ElfW(Nhdr) header;
    char name[sizeof "perfmap"];
    int32_t distance; // from this field to the function
} note;

__asm__(".pushsection .note.perfmap, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, 1\n"
        ".asciz \"perfmap\"\n"
        ".hidden pm_control\n"
        ".long pm_control - .\n"
        ".popsection");

static control_function *find_in_notes(uintptr_t start, size_t size) {
    static const note wanted = {{sizeof wanted.name, sizeof wanted.distance, 1}, "perfmap", 0};
    for (uintptr_t at = start; at + sizeof(note) <= start + size; at += sizeof(ElfW(Word))) {
        const note *found = (const note *)at; // NOLINT(performance-no-int-to-ptr)
        if (memcmp(found, &wanted, offsetof(note, distance)) == 0) {
            return (control_function *)((uintptr_t)&found->distance + found->distance);
        }
    }
    return NULL;
}

static int find_control(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        control_function *found =
            segment->p_type == PT_NOTE && segment->p_vaddr != 0
                ? find_in_notes(object->dlpi_addr + segment->p_vaddr, segment->p_memsz)
                : NULL;
        if (found != NULL) {
            *(control_function **)data = found;
            return 1;
        }
    }
    return 0;
}

static control_function *first_copy(void) {
    control_function *control = pm_control;
    dl_iterate_phdr(find_control, &control);
    return control;
}

// Only a wrong option keeps the JVM from starting.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    return first_copy()(vm, options, true) == PM_ATTACH_BAD_OPTION ? JNI_ERR : JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    return (jint)first_copy()(vm, options, false);
}
