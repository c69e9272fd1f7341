// java.lang.Thread.eetop holds the address of HotSpot's JavaThread while the thread runs.
#include "hotspot/hotspot.h"

#include "hotspot/tables.h"

#include <fcntl.h>
#include <unistd.h>

static jfieldID eetop;
static pm_vm_field os_thread, thread_id;

bool pm_hotspot_threads_init(JNIEnv *jni) {
    os_thread = pm_vm_find("JavaThread::_osthread Thread::_osthread");
    thread_id = pm_vm_find("OSThread::_thread_id");
    thread_id.width = sizeof(pid_t);
    if (!os_thread.found || !thread_id.found) {
        return false;
    }
    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    if (type != NULL) {
        eetop = (*jni)->GetFieldID(jni, type, "eetop", "J");
    }
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, type);
    return eetop != NULL;
}

// The thread may end and free its structures at any moment, so the kernel does the reading: a bad
// address fails a write to a pipe, where it would crash a load. Returns 0 then.
static uintptr_t read_through(const int channel[2], uintptr_t base, pm_vm_field field) {
    uintptr_t value = 0;
    if (base == 0 ||
        write(channel[1], pm_vm_pointer(base + field.position), field.width) != field.width ||
        read(channel[0], &value, field.width) != field.width) {
        return 0;
    }
    field.position = 0;
    return pm_vm_read((uintptr_t)&value, field);
}

uint32_t pm_hotspot_thread_id(JNIEnv *jni, jthread thread) {
    jlong address = eetop != NULL ? (*jni)->GetLongField(jni, thread, eetop) : 0;
    int channel[2];
    if (address == 0 || pipe2(channel, O_CLOEXEC | O_NONBLOCK) != 0) {
        return 0;
    }
    uintptr_t native = read_through(channel, (uintptr_t)address, os_thread);
    uint32_t id = (uint32_t)read_through(channel, native, thread_id);
    close(channel[0]);
    close(channel[1]);
    // HotSpot clears the field before it frees anything.
    return (*jni)->GetLongField(jni, thread, eetop) == address ? id : 0;
}
