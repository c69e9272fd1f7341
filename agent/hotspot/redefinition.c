// JVMTI's only sign of a redefinition is ClassFileLoadHook, which comes too early to see the new
// methods and slows all class loading. HotSpot gives every agent the same table of functions, so
// this wraps the two entries that redefine classes. The wrappers stay for the life of the process,
// because another agent may have wrapped them in turn; while nobody watches, they only forward.
#include "hotspot/methods.h"

#include "hotspot/tables.h"

#include <link.h>

static jvmtiError(JNICALL *next_redefine)(jvmtiEnv *, jint, const jvmtiClassDefinition *);
static jvmtiError(JNICALL *next_retransform)(jvmtiEnv *, jint, const jclass *);
static pm_hotspot_redefined *watcher;
static JavaVM *jvm;
static bool records_dependencies;

bool pm_hotspot_may_discard_all_code(void) {
    const bool *always = pm_vm_flag("AlwaysRecordEvolDependencies", NULL);
    return !__atomic_load_n(&records_dependencies, __ATOMIC_RELAXED) &&
           (always == NULL || !*always);
}

void pm_hotspot_note_dependencies_recorded(void) {
    __atomic_store_n(&records_dependencies, true, __ATOMIC_RELAXED);
}

uint64_t pm_hotspot_metaspace_limit(void) {
    const void *limit = pm_vm_flag("MaxMetaspaceSize", NULL);
    return limit != NULL ? *(const size_t *)limit : UINT64_MAX;
}

static void report(jclass type) {
    pm_hotspot_note_dependencies_recorded();
    pm_hotspot_redefined *redefined = __atomic_load_n(&watcher, __ATOMIC_ACQUIRE);
    JNIEnv *jni = NULL;
    if (redefined != NULL && (*jvm)->GetEnv(jvm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK) {
        redefined(jni, type);
    }
}

static jvmtiError JNICALL redefine(jvmtiEnv *jvmti, jint count,
                                   const jvmtiClassDefinition *definitions) {
    jvmtiError error = next_redefine(jvmti, count, definitions);
    for (jint i = 0; error == JVMTI_ERROR_NONE && i < count; i++) {
        report(definitions[i].klass);
    }
    return error;
}

static jvmtiError JNICALL retransform(jvmtiEnv *jvmti, jint count, const jclass *types) {
    jvmtiError error = next_retransform(jvmti, count, types);
    for (jint i = 0; error == JVMTI_ERROR_NONE && i < count; i++) {
        report(types[i]);
    }
    return error;
}

// A dl_iterate_phdr callback: 1 when this object has `address` in memory that stays writable.
static int is_writable(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    bool writable = false;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if ((uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            if (segment->p_type == PT_GNU_RELRO) {
                return 0;
            }
            writable |= segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0;
        }
    }
    return writable;
}

void pm_hotspot_redefinition_init(JNIEnv *jni) {
    (*jni)->GetJavaVM(jni, &jvm);
}

void pm_hotspot_watch_redefinitions(jvmtiEnv *jvmti, pm_hotspot_redefined *redefined) {
    __atomic_store_n(&watcher, redefined, __ATOMIC_RELEASE);
    if (redefined == NULL || next_redefine != NULL || jvm == NULL) {
        return;
    }
    struct jvmtiInterface_1_ *table = (struct jvmtiInterface_1_ *)*jvmti;
    if (dl_iterate_phdr(is_writable, table) == 1) {
        next_redefine = table->RedefineClasses;
        next_retransform = table->RetransformClasses;
        __atomic_store_n(&table->RedefineClasses, redefine, __ATOMIC_RELEASE);
        __atomic_store_n(&table->RetransformClasses, retransform, __ATOMIC_RELEASE);
    }
}
