// java.lang.Thread.eetop holds the address of HotSpot's JavaThread while the thread runs.
#include "hotspot/hotspot.h"

#include "hotspot/tables.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/syscall.h>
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

// For memory that may be unmapped at any moment, the kernel does the reading: a bad address fails a
// write to a pipe, where it would crash a load. Returns 0 then. The memory may also have been
// freed, which a sanitizer's write() would take for a fault.
static uintptr_t read_through(const int channel[2], uintptr_t base, pm_vm_field field) {
    uintptr_t value = 0;
    if (base == 0 ||
        syscall(SYS_write, channel[1], base + field.position, (size_t)field.width) != field.width ||
        read(channel[0], &value, field.width) != field.width) {
        return 0;
    }
    field.position = 0;
    return pm_vm_read((uintptr_t)&value, field);
}

uintptr_t pm_vm_read_safely(uintptr_t base, pm_vm_field field) {
    int channel[2];
    if (base == 0 || pipe2(channel, O_CLOEXEC | O_NONBLOCK) != 0) {
        return 0;
    }
    uintptr_t value = read_through(channel, base, field);
    close(channel[0]);
    close(channel[1]);
    return value;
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

// A thread's descriptor points to tables of its pthread keys' values.
typedef struct {
    size_t keys_per_table, entry_size, value_offset;
} key_tables;

static uintptr_t word_through(const int channel[2], uintptr_t base, size_t offset) {
    return read_through(channel, base, (pm_vm_field){true, sizeof base, offset});
}

static size_t table_of(const key_tables *form, pthread_key_t key) {
    return key / form->keys_per_table * sizeof(uintptr_t);
}

static size_t slot_of(const key_tables *form, pthread_key_t key) {
    return key % form->keys_per_table * form->entry_size + form->value_offset;
}

static bool leads_to(const int channel[2], uintptr_t tables, const key_tables *form,
                     pthread_key_t key) {
    uintptr_t table = word_through(channel, tables, table_of(form, key));
    return word_through(channel, table, slot_of(form, key)) == (uintptr_t)pthread_getspecific(key);
}

// The descriptor is private to the C library, and changes with its version. So this looks for the
// place that gives the values of both keys.
static bool search_descriptor(const int channel[2], pthread_key_t key, pthread_key_t witness,
                              pm_virtual_layout *layout) {
    enum { SEARCHED = 2048 };
    static const key_tables forms[] = {{32, 16, 8}, {128, 8, 0}}; // glibc's and musl's
    uintptr_t self = (uintptr_t)pthread_self();
    for (const key_tables *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        for (uintptr_t at = self; at < self + SEARCHED; at += sizeof at) {
            if (leads_to(channel, at, form, witness) && leads_to(channel, at, form, key)) {
                layout->key_table =
                    (int32_t)(at + table_of(form, key) - (uintptr_t)__builtin_thread_pointer());
                layout->key_slot = (uint32_t)slot_of(form, key);
                return true;
            }
        }
    }
    return false;
}

bool pm_hotspot_locate_key(const void *value, pm_virtual_layout *layout) {
    // musl has the fewest keys, and does not check their number. HotSpot's is among the first.
    pthread_key_t key = 0;
    while (key < _POSIX_THREAD_KEYS_MAX && pthread_getspecific(key) != value) {
        key++;
    }
    pthread_key_t witness = 0;
    if (value == NULL || key == _POSIX_THREAD_KEYS_MAX || pthread_key_create(&witness, NULL) != 0) {
        return false;
    }
    bool found = false;
    int channel[2];
    if (pthread_setspecific(witness, &witness) == 0 &&
        pipe2(channel, O_CLOEXEC | O_NONBLOCK) == 0) {
        found = search_descriptor(channel, key, witness, layout);
        close(channel[0]);
        close(channel[1]);
    }
    pthread_key_delete(witness);
    return found;
}

const void *pm_hotspot_own_thread(jvmtiEnv *jvmti, JNIEnv *jni) {
    jthread thread = NULL;
    if (eetop == NULL || (*jvmti)->GetCurrentThread(jvmti, &thread) != JVMTI_ERROR_NONE) {
        return NULL;
    }
    jlong address = (*jni)->GetLongField(jni, thread, eetop);
    (*jni)->DeleteLocalRef(jni, thread);
    return pm_vm_pointer((uintptr_t)address);
}
