// `wall`, `off-cpu` and `lock` for the virtual threads that are on no carrier, which Linux does not
// know of. One thread at a time may call these.
#pragma once

#include "demand.h"

#include <jvmti.h>

// Starts, changes or stops the sampling.
void pm_unmounted_serve(pm_demand demand);
// Samples the threads, if that is due or this is the `last` chance. Returns when it is next due.
uint64_t pm_unmounted_poll(jvmtiEnv *jvmti, JNIEnv *jni, bool last);
