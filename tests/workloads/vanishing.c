// Loads a library and leaves no file of it, as Netty and RocksDB do.
#include <dlfcn.h>
#include <fcntl.h>
#include <jni.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static long (*vanished_work)(long);

static void *load_through_memfd(const char *path) {
    int file = open(path, O_RDONLY);
    int memory = memfd_create("work", 0);
    sendfile(memory, file, NULL, 1 << 30);
    char name[64];
    (void)snprintf(name, sizeof name, "/proc/self/fd/%d", memory);
    void *library = dlopen(name, RTLD_NOW);
    close(memory);
    close(file);
    return library;
}

JNIEXPORT jboolean JNICALL Java_Vanishing_load(JNIEnv *jni, jclass type, jstring text,
                                               jboolean through_memfd) {
    (void)type;
    const char *path = (*jni)->GetStringUTFChars(jni, text, NULL);
    void *library = through_memfd ? load_through_memfd(path) : dlopen(path, RTLD_NOW);
    unlink(path);
    (*jni)->ReleaseStringUTFChars(jni, text, path);
    *(void **)&vanished_work = library != NULL ? dlsym(library, "vanished_work") : NULL;
    return vanished_work != NULL;
}

JNIEXPORT jlong JNICALL Java_Vanishing_work(JNIEnv *jni, jclass type, jlong seed) {
    (void)jni;
    (void)type;
    return vanished_work(seed) + 1;
}
