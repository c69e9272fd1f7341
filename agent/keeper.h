// The thread that keeps the files: it writes what events have left waiting, and renews the
// recording when its journal is too big, broken or gone. It is an agent thread, which the
// application's own lists of threads do not show. One thread at a time may call these.
#pragma once

#include "options.h"

#include <jvmti.h>

typedef struct pm_keeper pm_keeper;

// From now on the current recording's files are the keeper's. With `replay`, it begins with
// pm_agent_recording_replay. Null when the thread cannot be started.
pm_keeper *pm_keeper_start(jvmtiEnv *jvmti, JNIEnv *jni, const pm_options *options, bool replay);
// Ends the thread and frees the keeper, which may be null. False when the thread does not end,
// as when a debugger has suspended it: then the recording is still its own.
bool pm_keeper_stop(pm_keeper *keeper);
