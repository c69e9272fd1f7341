// Usage: java LIBJVM JVM-OPTION... CLASS ARGUMENT...
//
// Debian has no JDK for musl. Built with musl-gcc, this runs a JDK for glibc on musl's loader,
// threads and allocator, by supplying the few functions that only glibc has.
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 16, STACK_SIZE = 1 << 21 };

#define GLIBC_NAME(name) __asm__(name)
void *allocate_cpu_set(size_t cpus) GLIBC_NAME("__sched_cpualloc");
void free_cpu_set(void *set) GLIBC_NAME("__sched_cpufree");
void *find_version(void *library, const char *name) GLIBC_NAME("dlvsym");
int trim_heap(void) GLIBC_NAME("malloc_trim");
char *copy_string(const char *text) GLIBC_NAME("__strdup");
char *next_token(char *text, const char *separators, char **rest) GLIBC_NAME("__strtok_r");

void *allocate_cpu_set(size_t cpus) {
    return calloc(cpus + sizeof(long), 1);
}

void free_cpu_set(void *set) {
    free(set);
}

void *find_version(void *library, const char *name) {
    return dlsym(library, name);
}

int trim_heap(void) {
    return 0;
}

char *copy_string(const char *text) {
    return strdup(text);
}

char *next_token(char *text, const char *separators, char **rest) {
    return strtok_r(text, separators, rest);
}

static void *run_main(void *data) {
    char **arguments = data;
    void *library = dlopen(*arguments++, RTLD_NOW | RTLD_GLOBAL);
    jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) =
        library != NULL ? dlsym(library, "JNI_CreateJavaVM") : NULL;
    JavaVMOption options[MAX_OPTIONS];
    JavaVMInitArgs settings = {.version = JNI_VERSION_1_8, .options = options};
    while (**arguments == '-' && settings.nOptions < MAX_OPTIONS) {
        options[settings.nOptions++].optionString = *arguments++;
    }
    JavaVM *vm = NULL;
    JNIEnv *jni = NULL;
    if (create == NULL || create(&vm, &jni, &settings) != JNI_OK) {
        (void)fprintf(stderr, "cannot start the JVM: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    jclass type = (*jni)->FindClass(jni, *arguments++);
    jsize count = 0;
    while (arguments[count] != NULL) {
        count++;
    }
    jobjectArray strings =
        (*jni)->NewObjectArray(jni, count, (*jni)->FindClass(jni, "java/lang/String"), NULL);
    for (jsize i = 0; i < count; i++) {
        (*jni)->SetObjectArrayElement(jni, strings, i, (*jni)->NewStringUTF(jni, arguments[i]));
    }
    jmethodID entry = (*jni)->GetStaticMethodID(jni, type, "main", "([Ljava/lang/String;)V");
    (*jni)->CallStaticVoidMethod(jni, type, entry, strings);
    int status = (*jni)->ExceptionCheck(jni);
    (*jni)->ExceptionDescribe(jni);
    (*vm)->DestroyJavaVM(vm);
    exit(status);
}

int main(int count, char **arguments) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    if (count > 2 && pthread_create(&thread, &attributes, run_main, arguments + 1) == 0) {
        pthread_join(thread, NULL);
    }
    return EXIT_FAILURE;
}
