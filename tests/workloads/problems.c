// The native half of Problems.java.
#include <jni.h>
#include <stdlib.h>
#include <sys/mman.h>

// Keeps the compiler from dropping an allocation, or from ending a function with a jump to malloc.
static void *volatile kept;

static __attribute__((noinline)) void lose_block(size_t size, int way) {
    void *block = NULL;
    switch (way) {
    case 0:
        block = malloc(size);
        break;
    case 1:
        block = calloc(2, size / 2);
        break;
    case 2:
        kept = malloc(size / 2);
        block = realloc(kept, size);
        break;
    default:
        block = posix_memalign(&block, 64, size) == 0 ? block : NULL;
    }
    kept = block;
}

JNIEXPORT void JNICALL Java_Problems_leakBlocks(JNIEnv *jni, jclass type, jint count, jint size) {
    (void)jni, (void)type;
    for (jint i = 0; i < count; i++) {
        lose_block((size_t)size, i % 4);
    }
}

JNIEXPORT void JNICALL Java_Problems_churnBlocks(JNIEnv *jni, jclass type, jint count, jint size) {
    (void)jni, (void)type;
    for (jint i = 0; i < count; i++) {
        void *block = malloc((size_t)size);
        kept = block;
        free(block);
    }
}

// Of four quarters, the second is unmapped and the fourth is given back as the JVM does it.
JNIEXPORT void JNICALL Java_Problems_leakHalfOfMapping(JNIEnv *jni, jclass type, jlong size) {
    (void)jni, (void)type;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t quarter = (size_t)size / 4;
    char *start = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags, -1, 0);
    munmap(start + quarter, quarter);
    kept = mmap(start + 3 * quarter, quarter, PROT_NONE, flags | MAP_FIXED, -1, 0);
}

JNIEXPORT void JNICALL Java_Problems_churnMapping(JNIEnv *jni, jclass type, jlong size) {
    (void)jni, (void)type;
    kept = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(kept, (size_t)size);
}
