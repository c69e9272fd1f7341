// JVMTI gives frames no identity, so a method that is called without rest looks like one that never
// returns. Every frame with a loop ahead of it starts as a suspect, and is cleared when:
//
// - a later look at its thread finds another frame in its place;
// - its loops are paced by calls: each has been seen in a slow one, and the frame is seldom seen
//   otherwise; or
// - a caller is in a loop, and so may be calling it again and again, and HotSpot's counters show
//   that calls of it do end.
#include "long_frames.h"

#include "events/census.h"
#include "events/java.h"
#include "hotspot/methods.h"
#include "listing.h"
#include "now.h"
#include "table.h"
#include "trace/class_loops.h"

#include <stdlib.h>

enum {
    MAX_FRAMES = 4096,
    THREADS_PER_PAUSE = 64,
    VIRTUAL_THREADS = 1024, // of more, a random sample is watched
    LOOKS = 25, // each after a quarter more time than the one before: about a second in all
    LOOKS_FOR_PACE = 12,
    LOOKS_PER_BUSY = 3,
    SLOW_DEPTH = 8,
    LOCAL_REFERENCES = 16,
};

typedef struct {
    pm_loops loops;  // owns its code
    unsigned frames; // that run it, at the first look
} method_facts;

typedef struct {
    jmethodID method;
    const method_facts *facts;
    jint depth;       // the number of its callers
    uint64_t callers; // a hash of their methods and places
    uint64_t unpaced; // loops ahead of it in which it has not been seen making a slow call
    unsigned busy;    // looks that found it in no slow call
    bool may_be_repeated;
} suspect;

typedef struct {
    jthread thread;
    pm_buffer suspects; // outermost first
} watched_thread;

typedef struct {
    jvmtiEnv *jvmti;
    JNIEnv *jni;
    pm_pace pace;
    pm_pointer_table places; // from a jmethodID of the classes to the answer for its class
    pm_pointer_table facts;  // from any jmethodID to its method_facts
    pm_buffer threads;       // watched_thread
    unsigned looks;          // that are complete
    bool failed;
} watch;

static suspect *suspects_of(const watched_thread *thread) {
    return (suspect *)thread->suspects.bytes;
}

static size_t count_suspects(const watched_thread *thread) {
    return thread->suspects.size / sizeof(suspect);
}

static void add_class(watch *self, jclass type, jmethodID *place) {
    jvmtiEnv *jvmti = self->jvmti;
    jint count = 0;
    jmethodID *methods = NULL;
    (*jvmti)->GetClassMethods(jvmti, type, &count, &methods);
    for (jint i = 0; i < count; i++) {
        self->failed |= !pm_pointer_table_set(&self->places, (uintptr_t)methods[i], place);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)methods);
}

// Null when memory has run out. A native method has no loops.
static method_facts *facts_of(watch *self, jmethodID method) {
    method_facts *facts = (method_facts *)pm_pointer_table_get(&self->facts, (uintptr_t)method);
    if (facts != NULL) {
        return facts;
    }
    facts = calloc(1, sizeof *facts);
    if (facts == NULL || !pm_pointer_table_set(&self->facts, (uintptr_t)method, facts)) {
        free(facts);
        self->failed = true;
        return NULL;
    }
    jint size = 0;
    unsigned char *code = NULL;
    if ((*self->jvmti)->GetBytecodes(self->jvmti, method, &size, &code) == JVMTI_ERROR_NONE) {
        pm_loops_find(&facts->loops, code, (size_t)size);
    }
    return facts;
}

static const jvmtiFrameInfo *frame_at(const jvmtiStackInfo *stack, jint depth) {
    return &stack->frame_buffer[stack->frame_count - 1 - depth];
}

static uint64_t with_caller(uint64_t hash, const jvmtiFrameInfo *caller) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return ((hash ^ (uintptr_t)caller->method) * odd ^ (uint64_t)caller->location) * odd;
}

static void find_suspects(watch *self, watched_thread *thread, const jvmtiStackInfo *stack) {
    jint end = stack->frame_count;
    while (end > 0 && pm_pointer_table_get(&self->places,
                                           (uintptr_t)frame_at(stack, end - 1)->method) == NULL) {
        end--;
    }
    uint64_t callers = 0;
    bool is_in_loop = stack->frame_count == MAX_FRAMES;
    for (jint depth = 0; depth < end; depth++) {
        const jvmtiFrameInfo *frame = frame_at(stack, depth);
        method_facts *facts = facts_of(self, frame->method);
        if (facts == NULL) {
            return;
        }
        facts->frames++;
        suspect found = {frame->method,
                         facts,
                         depth,
                         callers,
                         .unpaced = pm_loops_ahead(&facts->loops, (uint32_t)frame->location),
                         .may_be_repeated = is_in_loop && facts->loops.returns};
        if (found.unpaced != 0 &&
            pm_pointer_table_get(&self->places, (uintptr_t)frame->method) != NULL) {
            pm_buffer_add(&thread->suspects, &found, sizeof found);
        }
        is_in_loop |= pm_loops_around(&facts->loops, (uint32_t)frame->location) != 0;
        callers = with_caller(callers, frame);
    }
    self->failed |= thread->suspects.failed;
}

static bool is_harmless(const watch *self, const suspect *each) {
    unsigned looks = self->looks + 1;
    if (looks >= LOOKS_FOR_PACE && each->unpaced == 0 && each->busy * LOOKS_PER_BUSY <= looks) {
        return true;
    }
    return each->may_be_repeated && pm_hotspot_method_has_returned(
                                        self->jvmti, self->jni, each->method, each->facts->frames);
}

// Whether the frame at `depth` waits for a callee that seems to take longer than interpreting a
// turn of a loop does.
static bool is_in_slow_call(watch *self, const jvmtiStackInfo *stack, jint depth) {
    if ((stack->state & JVMTI_THREAD_STATE_RUNNABLE) == 0 ||
        (stack->state & JVMTI_THREAD_STATE_IN_NATIVE) != 0) {
        return true;
    }
    if (self->pace == PM_PACED_BY_WAITS) {
        return false;
    }
    if (stack->frame_count - depth > SLOW_DEPTH) {
        return true;
    }
    for (jint inner = depth + 1; inner < stack->frame_count; inner++) {
        const method_facts *callee = facts_of(self, frame_at(stack, inner)->method);
        if (callee != NULL && callee->loops.count > 0) {
            return true;
        }
    }
    return false;
}

static void review_suspects(watch *self, watched_thread *thread, const jvmtiStackInfo *stack) {
    uint64_t callers = 0;
    jint depth = 0;
    size_t kept = 0;
    for (size_t i = 0;
         i < count_suspects(thread) && suspects_of(thread)[i].depth < stack->frame_count; i++) {
        suspect each = suspects_of(thread)[i];
        for (; depth < each.depth; depth++) {
            callers = with_caller(callers, frame_at(stack, depth));
        }
        const jvmtiFrameInfo *frame = frame_at(stack, depth);
        if (frame->method != each.method || callers != each.callers) {
            break;
        }
        if (is_in_slow_call(self, stack, depth)) {
            each.unpaced &= ~pm_loops_repeating(&each.facts->loops, (uint32_t)frame->location);
        } else {
            each.busy++;
        }
        if (!is_harmless(self, &each)) {
            suspects_of(thread)[kept++] = each;
        }
    }
    thread->suspects.size = kept * sizeof(suspect);
}

// One call pauses the JVM once.
static void look_at(watch *self, watched_thread *threads, size_t count) {
    jvmtiEnv *jvmti = self->jvmti;
    JNIEnv *jni = self->jni;
    jthread list[THREADS_PER_PAUSE];
    for (size_t i = 0; i < count; i++) {
        list[i] = threads[i].thread;
    }
    if ((*jni)->PushLocalFrame(jni, THREADS_PER_PAUSE + LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        self->failed = true;
        return;
    }
    jvmtiStackInfo *stacks = NULL;
    jvmtiError error =
        (*jvmti)->GetThreadListStackTraces(jvmti, (jint)count, list, MAX_FRAMES, &stacks);
    self->failed |= error == JVMTI_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        if (error != JVMTI_ERROR_NONE || stacks == NULL) { // a lone thread that has ended
            threads[i].suspects.size = 0;
        } else if (self->looks == 0) {
            find_suspects(self, &threads[i], &stacks[i]);
        } else {
            review_suspects(self, &threads[i], &stacks[i]);
        }
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)stacks);
    (*jni)->PopLocalFrame(jni, NULL);
}

static watched_thread *threads_of(const watch *self) {
    return (watched_thread *)self->threads.bytes;
}

static size_t count_threads(const watch *self) {
    return self->threads.size / sizeof(watched_thread);
}

static void release_thread(const watch *self, watched_thread *thread) {
    (*self->jni)->DeleteGlobalRef(self->jni, thread->thread);
    pm_buffer_free(&thread->suspects);
}

static void look(watch *self) {
    watched_thread *threads = threads_of(self);
    size_t count = count_threads(self);
    for (size_t done = 0; done < count; done += THREADS_PER_PAUSE) {
        size_t left = count - done;
        look_at(self, threads + done, left < THREADS_PER_PAUSE ? left : THREADS_PER_PAUSE);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (count_suspects(&threads[i]) > 0) {
            threads[kept++] = threads[i];
        } else {
            release_thread(self, &threads[i]);
        }
    }
    self->threads.size = kept * sizeof *threads;
    self->looks++;
}

static void add_thread(void *data, JNIEnv *jni, jthread thread) {
    watch *self = data;
    watched_thread added = {.thread = pm_buffer_reserve(&self->threads, sizeof added)
                                          ? (*jni)->NewGlobalRef(jni, thread)
                                          : NULL};
    self->failed |= added.thread == NULL;
    pm_buffer_add(&self->threads, &added, added.thread != NULL ? sizeof added : 0);
}

static void add_virtual_thread(void *data, JNIEnv *jni, jthread thread, double scale) {
    (void)scale;
    add_thread(data, jni, thread);
}

static void list_threads(watch *self) {
    jvmtiEnv *jvmti = self->jvmti;
    self->failed |= !pm_listing_visit(jvmti, self->jni, (*jvmti)->GetAllThreads, add_thread, self);
    if (pm_java_init(jvmti, self->jni)) {
        pm_census_draw(jvmti, self->jni, VIRTUAL_THREADS, add_virtual_thread, self);
    }
}

static void watch_threads(watch *self) {
    list_threads(self);
    look(self);
    struct timespec pause = {.tv_nsec = PM_MILLISECOND};
    while (count_threads(self) > 0 && self->looks < LOOKS && !self->failed) {
        nanosleep(&pause, NULL);
        pause.tv_nsec += pause.tv_nsec / 4;
        look(self);
    }
}

static void finish(watch *self) {
    for (size_t i = 0; i < count_threads(self); i++) {
        watched_thread *thread = &threads_of(self)[i];
        for (size_t j = 0; j < count_suspects(thread); j++) {
            jmethodID method = suspects_of(thread)[j].method;
            *(jmethodID *)pm_pointer_table_get(&self->places, (uintptr_t)method) = method;
        }
        release_thread(self, thread);
    }
    pm_buffer_free(&self->threads);
    for (size_t i = 0; i < self->facts.capacity; i++) {
        method_facts *facts = (method_facts *)self->facts.slots[i].value;
        if (facts != NULL) {
            (*self->jvmti)->Deallocate(self->jvmti, (unsigned char *)facts->loops.code.at);
            free(facts);
        }
    }
    pm_pointer_table_free(&self->facts);
    pm_pointer_table_free(&self->places);
}

bool pm_long_frames_find(jvmtiEnv *jvmti, JNIEnv *jni, const jclass *types, size_t count,
                         pm_pace pace, jmethodID *found) {
    if (count == 0) {
        return true;
    }
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    watch self = {.jvmti = jvmti, .jni = jni, .pace = pace};
    for (size_t i = 0; i < count; i++) {
        found[i] = NULL;
        add_class(&self, types[i], &found[i]);
    }
    watch_threads(&self);
    finish(&self);
    (*jni)->PopLocalFrame(jni, NULL);
    return !self.failed;
}
