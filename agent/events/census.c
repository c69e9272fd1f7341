// The lists are those of jdk.internal.vm.ThreadContainers: a set of the threads that were started
// directly, a set of containers (executors) with a set of threads each, and for each thread its
// open scopes of structured concurrency. Each set is the key set of a ConcurrentHashMap.
#include "census.h"

#include "chance.h"
#include "java.h"

#include <pthread.h>

#define SET "Ljava/util/Set;"
#define SCOPE "Ljdk/internal/vm/StackableScope;"
#define NODE "Ljava/util/concurrent/ConcurrentHashMap$Node;"
#define TREE_NODE "Ljava/util/concurrent/ConcurrentHashMap$TreeNode;"
#define GOLDEN_SECTION 0.618
#define MAP_CLASS "java.util.concurrent.ConcurrentHashMap"

enum {
    // In place of a node's hash.
    MOVED_BIN = -1,
    TREE_BIN = -2,

    WANTED_CONTAINERS = 128,
    MAX_SETS = 4 * WANTED_CONTAINERS,
    WANTED_OF_SCOPE = 8,
    MAX_SCOPE_DEPTH = 16,
    MAX_BINS = 8192, // a table never shrinks
    LOCAL_REFERENCES = 16,
};

static struct {
    bool looked, complete, tracks_all;
    jclass virtual_thread, containers;
    jclass key_set, executor, shared_container, flock_container;
    jobject registry, direct_threads; // sets
    jmethodID size, get_referent;
    jfieldID map, table, hash, key, next, first, next_table;
    jfieldID executor_threads, shared_threads, scopes, outer_scope, flock, flock_threads;
} java;

typedef struct {
    jobject set;
    double scale;
} thread_set;

typedef struct {
    JNIEnv *jni;
    pm_census_visitor *visit;
    void *data;
    thread_set sets[MAX_SETS];
    unsigned set_count;
    unsigned scope_depth;
} census;

typedef void key_visitor(census *self, jobject key, double scale);

static jfieldID field_of(JNIEnv *jni, const char *class_name, const char *name,
                         const char *descriptor) {
    jclass type = pm_java_find_class(jni, class_name);
    jfieldID field = pm_java_find_field(jni, type, name, descriptor);
    (*jni)->DeleteGlobalRef(jni, type);
    java.complete &= field != NULL;
    return field;
}

static jmethodID method_of(JNIEnv *jni, const char *class_name, const char *name,
                           const char *descriptor) {
    jclass type = pm_java_find_class(jni, class_name);
    jmethodID method = type != NULL ? (*jni)->GetMethodID(jni, type, name, descriptor) : NULL;
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteGlobalRef(jni, type);
    java.complete &= method != NULL;
    return method;
}

static jclass class_of(JNIEnv *jni, const char *name) {
    jclass type = pm_java_find_class(jni, name);
    java.complete &= type != NULL;
    return type;
}

static jobject static_set(JNIEnv *jni, jclass type, const char *name) {
    jfieldID field = type != NULL ? (*jni)->GetStaticFieldID(jni, type, name, SET) : NULL;
    (*jni)->ExceptionClear(jni);
    java.complete &= field != NULL;
    return field != NULL ? (*jni)->NewGlobalRef(jni, (*jni)->GetStaticObjectField(jni, type, field))
                         : NULL;
}

static void find_maps(JNIEnv *jni) {
    java.key_set = class_of(jni, MAP_CLASS "$KeySetView");
    java.size = method_of(jni, MAP_CLASS, "size", "()I");
    java.map = field_of(jni, MAP_CLASS "$CollectionView", "map",
                        "Ljava/util/concurrent/ConcurrentHashMap;");
    java.table = field_of(jni, MAP_CLASS, "table", "[" NODE);
    java.hash = field_of(jni, MAP_CLASS "$Node", "hash", "I");
    java.key = field_of(jni, MAP_CLASS "$Node", "key", "Ljava/lang/Object;");
    java.next = field_of(jni, MAP_CLASS "$Node", "next", NODE);
    java.first = field_of(jni, MAP_CLASS "$TreeBin", "first", TREE_NODE);
    java.next_table = field_of(jni, MAP_CLASS "$ForwardingNode", "nextTable", "[" NODE);
}

static void find_containers(JNIEnv *jni) {
    static const char executor[] = "java.util.concurrent.ThreadPerTaskExecutor";
    static const char shared[] = "jdk.internal.vm.SharedThreadContainer";
    static const char flock_container[] = "jdk.internal.misc.ThreadFlock$ThreadContainerImpl";
    java.registry = static_set(jni, java.containers, "CONTAINER_REGISTRY");
    java.get_referent = method_of(jni, "java.lang.ref.Reference", "get", "()Ljava/lang/Object;");
    java.executor = class_of(jni, executor);
    java.executor_threads = field_of(jni, executor, "threads", SET);
    java.shared_container = class_of(jni, shared);
    java.shared_threads = field_of(jni, shared, "virtualThreads", SET);
    java.scopes = field_of(jni, "java.lang.Thread", "headStackableScopes", SCOPE);
    java.outer_scope = field_of(jni, "jdk.internal.vm.StackableScope", "previous", SCOPE);
    java.flock_container = class_of(jni, flock_container);
    java.flock = field_of(jni, flock_container, "flock", "Ljdk/internal/misc/ThreadFlock;");
    java.flock_threads = field_of(jni, "jdk.internal.misc.ThreadFlock", "threads", SET);
}

static bool is_initialised(jvmtiEnv *jvmti, jclass type) {
    jint status = 0;
    return type != NULL && (*jvmti)->GetClassStatus(jvmti, type, &status) == JVMTI_ERROR_NONE &&
           (status & JVMTI_CLASS_STATUS_INITIALIZED) != 0;
}

static void find_direct_threads(JNIEnv *jni) {
    jclass root =
        class_of(jni, "jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer");
    java.direct_threads = static_set(jni, root, "VTHREADS");
    (*jni)->DeleteGlobalRef(jni, root);
    jfieldID tracks_all = (*jni)->GetStaticFieldID(jni, java.containers, "TRACK_ALL_THREADS", "Z");
    (*jni)->ExceptionClear(jni);
    java.tracks_all =
        tracks_all != NULL && (*jni)->GetStaticBooleanField(jni, java.containers, tracks_all);
}

// Waits until the program has initialised the two classes that read settings.
static bool look_for_lists(jvmtiEnv *jvmti, JNIEnv *jni) {
    if (java.virtual_thread == NULL) {
        java.virtual_thread = pm_java_find_class(jni, "java.lang.VirtualThread");
        java.containers = pm_java_find_class(jni, "jdk.internal.vm.ThreadContainers");
    }
    if (!is_initialised(jvmti, java.virtual_thread) ||
        (java.containers != NULL && !is_initialised(jvmti, java.containers))) {
        return false;
    }
    java.complete = java.containers != NULL;
    if (java.complete) {
        find_maps(jni);
        find_containers(jni);
        find_direct_threads(jni);
    }
    return true;
}

// Replaces a local reference by one to a field of its object.
static jobject follow(JNIEnv *jni, jobject object, jfieldID field) {
    jobject value = (*jni)->GetObjectField(jni, object, field);
    (*jni)->DeleteLocalRef(jni, object);
    return value;
}

// A local reference to the set's map, or null.
static jobject map_of(JNIEnv *jni, jobject set) {
    return set != NULL && (*jni)->IsInstanceOf(jni, set, java.key_set)
               ? (*jni)->GetObjectField(jni, set, java.map)
               : NULL;
}

static double size_of(JNIEnv *jni, jobject set) {
    jobject map = map_of(jni, set);
    jint size = map != NULL ? (*jni)->CallIntMethod(jni, map, java.size) : 0;
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, map);
    return size;
}

// NOLINTBEGIN(misc-no-recursion): tables double at most 30 times, and scopes are limited

// While a table grows, each bin moves to two bins of the next.
static void visit_bin(census *self, jobjectArray table, jsize index, double scale,
                      key_visitor *visit) {
    JNIEnv *jni = self->jni;
    jobject node = (*jni)->GetObjectArrayElement(jni, table, index);
    jint hash = node != NULL ? (*jni)->GetIntField(jni, node, java.hash) : 0;
    if (hash == MOVED_BIN) {
        jobjectArray larger = follow(jni, node, java.next_table);
        visit_bin(self, larger, index, scale, visit);
        visit_bin(self, larger, index + (*jni)->GetArrayLength(jni, table), scale, visit);
        (*jni)->DeleteLocalRef(jni, larger);
        return;
    }
    if (hash == TREE_BIN) {
        node = follow(jni, node, java.first);
    }
    for (; node != NULL; node = follow(jni, node, java.next)) {
        jobject key = (*jni)->GetObjectField(jni, node, java.key);
        if (key != NULL) {
            visit(self, key, scale);
            (*jni)->DeleteLocalRef(jni, key);
        }
    }
}

// Visits each key with the probability `share`, or less in a large table. Threads that were started
// together are in neighbouring bins, so the bins are spread out. The length is a power of two, so
// an odd step comes to none twice.
static void visit_set(census *self, thread_set keys, double share, key_visitor *visit) {
    JNIEnv *jni = self->jni;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return;
    }
    jobject map = map_of(jni, keys.set);
    jobjectArray table = map != NULL ? follow(jni, map, java.table) : NULL;
    jsize length = table != NULL ? (*jni)->GetArrayLength(jni, table) : 0;
    double bins = share < 1 ? share * length : length;
    bins = bins < MAX_BINS ? bins : MAX_BINS;
    jsize index = (jsize)(pm_chance_draw() * length);
    jsize step = (jsize)(length * GOLDEN_SECTION) | 1;
    jsize count = (jsize)(bins + pm_chance_draw());
    for (jsize i = 0; i < count && i < length; i++) {
        visit_bin(self, table, index, keys.scale * length / bins, visit);
        index = (index + step) % length;
    }
    (*jni)->PopLocalFrame(jni, NULL);
}

static void visit_thread(census *self, jobject thread, double scale);

static void visit_scopes(census *self, jthread owner, double scale) {
    JNIEnv *jni = self->jni;
    if (self->scope_depth == MAX_SCOPE_DEPTH) {
        return;
    }
    self->scope_depth++;
    for (jobject scope = (*jni)->GetObjectField(jni, owner, java.scopes); scope != NULL;
         scope = follow(jni, scope, java.outer_scope)) {
        jobject flock = (*jni)->IsInstanceOf(jni, scope, java.flock_container)
                            ? (*jni)->GetObjectField(jni, scope, java.flock)
                            : NULL;
        jobject threads = flock != NULL ? follow(jni, flock, java.flock_threads) : NULL;
        double size = size_of(jni, threads);
        if (size > 0) {
            visit_set(self, (thread_set){threads, scale}, WANTED_OF_SCOPE / size, visit_thread);
        }
        (*jni)->DeleteLocalRef(jni, threads);
    }
    self->scope_depth--;
}

// The scopes of platform threads are visited apart.
static void visit_thread(census *self, jobject thread, double scale) {
    if ((*self->jni)->IsInstanceOf(self->jni, thread, java.virtual_thread)) {
        self->visit(self->data, self->jni, thread, scale);
        visit_scopes(self, thread, scale);
    }
}

// NOLINTEND(misc-no-recursion)

static void add_container(census *self, jobject reference, double scale) {
    JNIEnv *jni = self->jni;
    jobject container = (*jni)->CallObjectMethod(jni, reference, java.get_referent);
    (*jni)->ExceptionClear(jni);
    if (container == NULL) {
        return;
    }
    jobject threads = NULL;
    if ((*jni)->IsInstanceOf(jni, container, java.executor)) {
        threads = (*jni)->GetObjectField(jni, container, java.executor_threads);
    } else if ((*jni)->IsInstanceOf(jni, container, java.shared_container)) {
        threads = (*jni)->GetObjectField(jni, container, java.shared_threads);
    }
    if (threads != NULL && self->set_count < MAX_SETS) {
        self->sets[self->set_count++] = (thread_set){(*jni)->NewGlobalRef(jni, threads), scale};
    }
    (*jni)->DeleteLocalRef(jni, threads);
    (*jni)->DeleteLocalRef(jni, container);
}

static void visit_platform_scopes(census *self, jvmtiEnv *jvmti) {
    JNIEnv *jni = self->jni;
    jint count = 0;
    jthread *threads = NULL;
    if ((*jvmti)->GetAllThreads(jvmti, &count, &threads) != JVMTI_ERROR_NONE) {
        return;
    }
    for (jint i = 0; i < count; i++) {
        visit_scopes(self, threads[i], 1);
        (*jni)->DeleteLocalRef(jni, threads[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)threads);
}

static pm_census_reach draw(jvmtiEnv *jvmti, JNIEnv *jni, unsigned wanted, pm_census_visitor *visit,
                            void *data) {
    java.looked = java.looked || look_for_lists(jvmti, jni);
    if (!java.looked) {
        return PM_CENSUS_EMPTY;
    }
    if (!java.complete) {
        return PM_CENSUS_PARTIAL;
    }
    census self = {.jni = jni, .visit = visit, .data = data};
    self.sets[self.set_count++] = (thread_set){(*jni)->NewGlobalRef(jni, java.direct_threads), 1};
    visit_set(&self, (thread_set){java.registry, 1},
              WANTED_CONTAINERS / (size_of(jni, java.registry) + 1), add_container);
    double total = 1;
    for (unsigned i = 0; i < self.set_count; i++) {
        total += size_of(jni, self.sets[i].set) * self.sets[i].scale;
    }
    for (unsigned i = 0; i < self.set_count; i++) {
        visit_set(&self, self.sets[i], wanted / total * self.sets[i].scale, visit_thread);
        (*jni)->DeleteGlobalRef(jni, self.sets[i].set);
    }
    visit_platform_scopes(&self, jvmti);
    return java.tracks_all ? PM_CENSUS_WHOLE : PM_CENSUS_PARTIAL;
}

pm_census_reach pm_census_draw(jvmtiEnv *jvmti, JNIEnv *jni, unsigned wanted,
                               pm_census_visitor *visit, void *data) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pm_census_reach reach = draw(jvmti, jni, wanted, visit, data);
    pthread_mutex_unlock(&lock);
    return reach;
}
