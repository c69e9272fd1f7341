#include "hotspot/hotspot.h"

#include "hotspot/tables.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t set_up_lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised, started, has_code;
static bool *frame_pointers;
static bool frame_pointers_are_default;
static const char *loss;

// The kernel ends a copy of a stack at the first page that was never touched. JDK 25 has one in the
// frame of Threads::create_vm, just above Agent_OnLoad, which would cut every stack of start-up.
static void touch_callers_frames(void) {
    enum { POPULATE_READ = 22, PAGES = 4 }; // MADV_POPULATE_READ; before Linux 5.14 it just fails
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0) & -page;
    madvise(pm_vm_pointer(here), PAGES * page, POPULATE_READ);
}

void pm_hotspot_init(JavaVM *vm) {
    pthread_mutex_lock(&set_up_lock);
    if (!initialised) {
        initialised = true;
        touch_callers_frames();
        pm_vm_open(vm);
        frame_pointers = pm_vm_flag("PreserveFramePointer", &frame_pointers_are_default);
        has_code = pm_hotspot_code_init();
    }
    pthread_mutex_unlock(&set_up_lock);
}

// Returns what is lost, or null.
static const char *start_parts(jvmtiEnv *jvmti, JNIEnv *jni) {
    bool has_methods = pm_hotspot_methods_init(jvmti, jni);
    bool has_threads = pm_hotspot_threads_init(jni);
    bool has_virtual_threads = pm_hotspot_virtual_init(jvmti, jni);
    if (has_methods) {
        pm_hotspot_redefinition_init(jni);
    }
    if (frame_pointers == NULL) {
        return "this JVM is not a known HotSpot: compiled methods get their names, but stacks may "
               "be cut short and interpreted methods have no names";
    }
    if (!has_code) {
        return "this JVM lays out compiled code in an unknown way: tiers are not recorded, and "
               "stacks are whole only with frame pointers";
    }
    if (!has_methods) {
        return "this JVM lays out classes in an unknown way: interpreted methods have no names";
    }
    if (!has_threads) {
        return "this JVM lays out threads in an unknown way: those that are already running keep "
               "their short Linux names";
    }
    if (!has_virtual_threads) {
        return "this JVM lays out virtual threads in an unknown way: their stacks lack the frames "
               "that are on the heap";
    }
    return NULL;
}

const char *pm_hotspot_start(jvmtiEnv *jvmti, JNIEnv *jni) {
    pthread_mutex_lock(&set_up_lock);
    if (!started) {
        started = true;
        loss = start_parts(jvmti, jni);
    }
    pthread_mutex_unlock(&set_up_lock);
    return loss;
}

void pm_hotspot_enable_frame_pointers(void) {
    if (frame_pointers != NULL && frame_pointers_are_default) {
        *frame_pointers = true;
    }
}

bool pm_hotspot_has_frame_pointers(void) {
    return frame_pointers != NULL && *frame_pointers;
}
