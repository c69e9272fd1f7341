// Lets workloads see what a trace has done to their classes.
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

JNIEXPORT jint JNICALL Java_LongFrames_changesOf(JNIEnv *jni, jclass caller, jclass type) {
    jclass class_class = (*jni)->GetObjectClass(jni, caller);
    jfieldID count = (*jni)->GetFieldID(jni, class_class, "classRedefinedCount", "I");
    return count != NULL ? (*jni)->GetIntField(jni, type, count) : -1;
}
