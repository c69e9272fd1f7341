// The full names of Java threads: Linux keeps 15 characters, and JVMTI has no event for a rename.
// Call these on a Java thread, holding no lock.
#pragma once

#include "journal.h"

#include <jvmti.h>

typedef struct pm_threads pm_threads;

// Null when memory has run out. `journal` is borrowed.
pm_threads *pm_threads_new(jvmtiEnv *jvmti, pm_journal *journal);
void pm_threads_free(pm_threads *threads);

// A thread's name, for JVMTI's Deallocate; or null.
char *pm_thread_name(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);

// These two run on the thread itself.
void pm_threads_start(pm_threads *threads, JNIEnv *jni, jthread thread, const char *name);
void pm_threads_end(pm_threads *threads, const char *name);

// Only one thread at a time may call the rest.

// Adds the threads that are already running.
void pm_threads_replay(pm_threads *threads, JNIEnv *jni);
// Drops the threads that have ended, and looks for new names if that is due.
void pm_threads_poll(pm_threads *threads, JNIEnv *jni);
// Looks for new names once more, and gives back all JNI references. Later events are ignored.
void pm_threads_close(pm_threads *threads, JNIEnv *jni);
