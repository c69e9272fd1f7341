// Brings loaded classes into line with the patterns in force.
#pragma once

#include "patterns.h"

#include <jvmti.h>

typedef struct {
    const pm_patterns *patterns; // that have come into force, or gone out of it
    bool restores;               // they have gone
    bool others_run;             // the program has started
    bool forced;                 // even a class with a long-running frame is changed
    // Tells the user something while it happens.
    void (*say)(void *listener, const char *phrase);
    void *listener;
} pm_class_change;

typedef struct {
    bool rejected; // the JVM refused a class that is in use
    bool spared;   // a class was left as it was, for the sake of a long-running frame
} pm_change_result;

// Retransforms the classes that have a method which the patterns match, and no others. Call it on a
// Java thread.
pm_change_result pm_retransform(jvmtiEnv *jvmti, JNIEnv *jni, const pm_class_change *change);
