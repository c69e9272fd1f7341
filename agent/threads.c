#include "threads.h"

#include "hotspot/hotspot.h"
#include "listing.h"
#include "now.h"
#include "table.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUCKETS = 1024 };

// Asking for a name takes about a microsecond, so this keeps polling near 0.1% of a core.
#define PAUSE_PER_THREAD PM_MILLISECOND

typedef struct entry {
    struct entry *next;
    jweak thread;
    uint32_t tid;
    bool ended;
    bool polled;
    uint64_t name_hash;
    uint64_t confirmed; // when the thread last had that name
} entry;

struct pm_threads {
    jvmtiEnv *jvmti;
    pm_journal *journal;
    uint64_t next_poll;

    // Events add entries at the front of a bucket. Only the polling thread takes any out, so it
    // can follow the links without the lock, as it must to call the JVM.
    pthread_mutex_t lock;
    entry *buckets[BUCKETS]; // by tid
    size_t ended;            // entries that wait to be taken out
    bool closed;
    pm_buffer record;
};

pm_threads *pm_threads_new(jvmtiEnv *jvmti, pm_journal *journal) {
    pm_threads *threads = calloc(1, sizeof *threads);
    if (threads != NULL) {
        threads->jvmti = jvmti;
        threads->journal = journal;
        pthread_mutex_init(&threads->lock, NULL);
    }
    return threads;
}

void pm_threads_free(pm_threads *threads) {
    if (threads != NULL) {
        pm_buffer_free(&threads->record);
        pthread_mutex_destroy(&threads->lock);
        free(threads);
    }
}

char *pm_thread_name(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    jvmtiThreadInfo info = {0};
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info) != JVMTI_ERROR_NONE) {
        return NULL;
    }
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    return info.name;
}

// A null name is the thread's end.
static void write_name(pm_threads *threads, uint32_t tid, uint64_t time, const char *name) {
    threads->record.size = 0;
    pm_buffer_add_varint(&threads->record, time);
    pm_buffer_add_varint(&threads->record, tid);
    if (name != NULL) {
        pm_buffer_add_string(&threads->record, name);
    }
    pm_journal_write(threads->journal, name != NULL ? PM_JOURNAL_THREAD : PM_JOURNAL_THREAD_END,
                     &threads->record, PM_WRITE_SOON);
}

// The rename happened at some time since the last look. A thread whose very first look shows one
// has most likely begun by naming itself.
static void confirm_name(pm_threads *threads, entry *thread, const char *name) {
    uint64_t now = pm_now();
    uint64_t hash = name != NULL ? pm_string_hash(name) : thread->name_hash;
    if (hash != thread->name_hash) {
        uint64_t delay = thread->polled ? (now - thread->confirmed) / 2 : 0;
        write_name(threads, thread->tid, thread->confirmed + delay, name);
    }
    thread->name_hash = hash;
    thread->confirmed = now;
    thread->polled = true;
}

static void end_thread(pm_threads *threads, entry *thread) {
    thread->ended = true;
    threads->ended++;
    write_name(threads, thread->tid, pm_now(), NULL);
}

static entry *find_running(const pm_threads *threads, uint32_t tid) {
    entry *thread = threads->buckets[tid % BUCKETS];
    while (thread != NULL && (thread->tid != tid || thread->ended)) {
        thread = thread->next;
    }
    return thread;
}

static void add_thread(pm_threads *threads, JNIEnv *jni, jthread thread, uint32_t tid,
                       const char *name, pm_seen seen) {
    entry *added = tid != 0 && name != NULL ? malloc(sizeof *added) : NULL;
    if (added == NULL) {
        return;
    }
    *added = (entry){.thread = (*jni)->NewWeakGlobalRef(jni, thread),
                     .tid = tid,
                     .polled = seen != PM_SEEN_EVENT,
                     .name_hash = pm_string_hash(name),
                     .confirmed = pm_now()};
    pthread_mutex_lock(&threads->lock);
    entry *known = find_running(threads, tid);
    bool wanted = !threads->closed && (known == NULL || seen == PM_SEEN_EVENT);
    if (wanted) {
        if (known != NULL) {
            end_thread(threads, known);
        }
        added->next = threads->buckets[tid % BUCKETS];
        threads->buckets[tid % BUCKETS] = added;
        write_name(threads, tid, added->confirmed, name);
    }
    pthread_mutex_unlock(&threads->lock);
    if (!wanted) {
        (*jni)->DeleteWeakGlobalRef(jni, added->thread);
        free(added);
    }
}

static uint32_t own_tid(void) {
    return (uint32_t)syscall(SYS_gettid);
}

void pm_threads_start(pm_threads *threads, JNIEnv *jni, jthread thread, const char *name) {
    add_thread(threads, jni, thread, own_tid(), name, PM_SEEN_EVENT);
}

void pm_threads_end(pm_threads *threads, const char *name) {
    pthread_mutex_lock(&threads->lock);
    entry *thread = find_running(threads, own_tid());
    if (thread != NULL) {
        confirm_name(threads, thread, name);
        end_thread(threads, thread);
    }
    pthread_mutex_unlock(&threads->lock);
}

static void replay_thread(void *data, JNIEnv *jni, jthread thread) {
    pm_threads *threads = data;
    char *name = pm_thread_name(threads->jvmti, jni, thread);
    add_thread(threads, jni, thread, pm_hotspot_thread_id(jni, thread), name, PM_SEEN_REPLAY);
    (*threads->jvmti)->Deallocate(threads->jvmti, (unsigned char *)name);
}

void pm_threads_replay(pm_threads *threads, JNIEnv *jni) {
    pm_listing_visit(threads->jvmti, jni, (*threads->jvmti)->GetAllThreads, replay_thread, threads);
}

static void poll_name(pm_threads *threads, JNIEnv *jni, entry *thread) {
    jthread object = (*jni)->NewLocalRef(jni, thread->thread);
    bool collected = object == NULL; // it ended between a replay's listing and its adding
    char *name = collected ? NULL : pm_thread_name(threads->jvmti, jni, object);
    (*jni)->DeleteLocalRef(jni, object);
    pthread_mutex_lock(&threads->lock);
    if (!thread->ended) {
        confirm_name(threads, thread, name);
        if (collected) {
            end_thread(threads, thread);
        }
    }
    pthread_mutex_unlock(&threads->lock);
    (*threads->jvmti)->Deallocate(threads->jvmti, (unsigned char *)name);
}

static void poll_names(pm_threads *threads, JNIEnv *jni) {
    entry *buckets[BUCKETS];
    pthread_mutex_lock(&threads->lock);
    memcpy(buckets, threads->buckets, sizeof buckets);
    pthread_mutex_unlock(&threads->lock);
    threads->next_poll = pm_now();
    for (size_t i = 0; i < BUCKETS; i++) {
        for (entry *thread = buckets[i]; thread != NULL; thread = thread->next) {
            poll_name(threads, jni, thread);
            threads->next_poll += PAUSE_PER_THREAD;
        }
    }
}

// Frees the entries of threads that have ended, or all once the table is closed.
static void drop_entries(pm_threads *threads, JNIEnv *jni) {
    entry *dropped = NULL;
    pthread_mutex_lock(&threads->lock);
    for (size_t i = 0; i < BUCKETS && (threads->ended > 0 || threads->closed); i++) {
        for (entry **link = &threads->buckets[i]; *link != NULL;) {
            entry *thread = *link;
            if (thread->ended || threads->closed) {
                *link = thread->next;
                thread->next = dropped;
                dropped = thread;
            } else {
                link = &thread->next;
            }
        }
    }
    threads->ended = 0;
    pthread_mutex_unlock(&threads->lock);
    while (dropped != NULL) {
        entry *first = dropped;
        dropped = first->next;
        (*jni)->DeleteWeakGlobalRef(jni, first->thread);
        free(first);
    }
}

void pm_threads_poll(pm_threads *threads, JNIEnv *jni) {
    drop_entries(threads, jni);
    if (pm_now() >= threads->next_poll) {
        poll_names(threads, jni);
    }
}

void pm_threads_close(pm_threads *threads, JNIEnv *jni) {
    poll_names(threads, jni);
    pthread_mutex_lock(&threads->lock);
    threads->closed = true;
    pthread_mutex_unlock(&threads->lock);
    drop_entries(threads, jni);
}
