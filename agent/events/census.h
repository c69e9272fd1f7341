// Draws a random sample of the virtual threads.
//
// JVMTI cannot list them, and its events for their start and end would slow the program. But the
// JDK keeps them in hash tables for its thread dumps, so a few bins of those are read. That costs
// the program nothing, and finds the threads that are older than the agent too.
#pragma once

#include <jvmti.h>
#include <stdbool.h>

typedef enum {
    PM_CENSUS_EMPTY,   // the program has made no virtual thread so far
    PM_CENSUS_WHOLE,   // any of them can be drawn
    PM_CENSUS_PARTIAL, // the JDK does not list some, or keeps its lists in an unknown way
} pm_census_reach;

// `thread` is a local reference that lasts for the call. It stands for `scale` threads.
typedef void pm_census_visitor(void *data, JNIEnv *jni, jthread thread, double scale);

// Visits about `wanted` threads, or all if there are fewer. Callers take turns.
pm_census_reach pm_census_draw(jvmtiEnv *jvmti, JNIEnv *jni, unsigned wanted,
                               pm_census_visitor *visit, void *data);
