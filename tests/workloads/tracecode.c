// Lets TraceCalls see the bytecode that the JVM holds for one of its methods.
#include <jvmti.h>

JNIEXPORT jint JNICALL Java_TraceCalls_codeSize(JNIEnv *jni, jclass type) {
    JavaVM *vm = NULL;
    jvmtiEnv *jvmti = NULL;
    (*jni)->GetJavaVM(jni, &vm);
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_1) != JNI_OK) {
        return -1;
    }
    jint size = -1;
    unsigned char *code = NULL;
    (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_bytecodes = 1});
    (*jvmti)->GetBytecodes(jvmti, (*jni)->GetStaticMethodID(jni, type, "tiny", "(J)J"), &size,
                           &code);
    (*jvmti)->Deallocate(jvmti, code);
    (*jvmti)->DisposeEnvironment(jvmti);
    return size;
}
