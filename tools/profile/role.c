#include "profile/role.h"

#include <string.h>

// Each list is of the starts of names.
static const char *const jdk[] = {
    "java.", "javax.", "jdk.", "sun.", "com.sun.jmx.", "kotlin.", "scala.", "clojure.lang.", NULL,
};

static const char *const java_mechanisms[] = {
    "java.lang.Object.wait",
    "java.lang.Thread.sleep",
    "java.lang.VirtualThread.park",
    "java.lang.VirtualThread.yield",
    "java.util.concurrent.locks.",
    "jdk.internal.misc.Unsafe.",
    "jdk.internal.vm.Continuation.",
    "sun.misc.Unsafe.",
    NULL,
};

// Without the underscores of the C library's internal names.
static const char *const native_mechanisms[] = {
    "GI_",
    "futex",
    "pthread_",
    "sem_",
    "new_sem_",
    "do_futex",
    "syscall",
    "internal_syscall",
    "libc_",
    "nanosleep",
    "clock_nanosleep",
    "epoll_",
    "poll",
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "aligned_alloc",
    "mmap",
    "operator new",
    "os::",
    "AllocateHeap",
    "Monitor::",
    "Mutex::",
    "Parker::",
    "PlatformEvent::",
    "PlatformMonitor::",
    "PosixSemaphore::",
    NULL,
};

static const char *const plumbing[] = {
    // The C library, the launcher and HotSpot
    "[libc.so",
    "[libc-",
    "[libpthread",
    "[ld-musl",
    "[libjli.so",
    "_start",
    "__libc_start_",
    "clone",
    "__clone",
    "__GI___clone",
    "start_thread",
    "ThreadJavaMain",
    "JavaMain",
    "invokeStaticMainWith",
    "invokeInstanceMainWith",
    "jni_CallStaticVoidMethod",
    "jni_CallVoidMethod",
    "jni_invoke_",
    "java_start",
    "thread_native_entry",
    "Thread::call_run",
    "JavaThread::run",
    "JavaThread::thread_main_inner",
    "thread_entry",
    "JavaCalls::",
    "call_stub",
    // The JDK
    "java.lang.Thread.run",
    "java.lang.VirtualThread.run",
    "java.lang.VirtualThread$",
    "jdk.internal.vm.Continuation.",
    "jdk.internal.misc.InnocuousThread.run",
    "java.util.concurrent.ThreadPoolExecutor$Worker.run",
    "java.util.concurrent.ThreadPoolExecutor.runWorker",
    "java.util.concurrent.ScheduledThreadPoolExecutor$ScheduledFutureTask.run",
    "java.util.concurrent.ThreadPerTaskExecutor$",
    "java.util.concurrent.FutureTask.run",
    "java.util.concurrent.Executors$RunnableAdapter.call",
    "java.util.concurrent.ForkJoinWorkerThread.run",
    "java.util.concurrent.ForkJoinPool.runWorker",
    "java.util.concurrent.ForkJoinPool.scan",
    "java.util.concurrent.ForkJoinPool$WorkQueue.topLevelExec",
    "java.util.concurrent.ForkJoinTask.doExec",
    "java.util.concurrent.ForkJoinTask$",
    NULL,
};

static bool starts_with_any(const char *name, const char *const *starts) {
    for (; *starts != NULL; starts++) {
        if (name[0] == (*starts)[0] && g_str_has_prefix(name, *starts)) {
            return true;
        }
    }
    return false;
}

pm_role pm_role_of(const char *name, pm_frame_kind kind) {
    if (kind == PM_FRAME_PROCESS || kind == PM_FRAME_THREAD || kind == PM_FRAME_LABEL) {
        return PM_ROLE_NONE;
    }
    if (kind == PM_FRAME_KERNEL || name[0] == '[') {
        return PM_ROLE_MECHANISM;
    }
    if (!pm_is_java(kind)) {
        return starts_with_any(name + strspn(name, "_"), native_mechanisms) ? PM_ROLE_MECHANISM
                                                                            : PM_ROLE_NATIVE;
    }
    if (!starts_with_any(name, jdk)) {
        return PM_ROLE_APPLICATION;
    }
    return starts_with_any(name, java_mechanisms) ? PM_ROLE_MECHANISM : PM_ROLE_JDK;
}

bool pm_is_plumbing(const char *name) {
    return starts_with_any(name, plumbing);
}
