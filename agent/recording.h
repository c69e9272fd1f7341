// One section of the journal, with all that the agent remembers while it writes it. An attach makes
// a new recording, and so does the renewal of a journal that is too big or has been lost: the JVM
// then replays what still exists, and everything else is forgotten.
//
// Events hold a reference to the current recording, so it can be replaced while they run.
#pragma once

#include "codes.h"
#include "map.h"
#include "methods.h"
#include "options.h"
#include "threads.h"

#include <stdatomic.h>

typedef struct pm_agent_recording {
    atomic_uint references;
    jvmtiEnv *jvmti;
    pm_map_style style;
    pm_journal *journal;
    pm_methods *methods;
    pm_codes *codes;
    pm_threads *threads;
    pm_map map;
    // Events on this thread are replays. It alone reads `earlier`.
    _Atomic uintptr_t replaying_thread;
    pm_codes *earlier; // of the recording that this one renews
} pm_agent_recording;

// Returns one reference, or null when memory has run out.
pm_agent_recording *pm_agent_recording_new(jvmtiEnv *jvmti, JavaVM *vm, pm_start_cause cause,
                                           const pm_options *options);
// Any thread may call these three. `recording` may be null.
void pm_agent_recording_release(pm_agent_recording *recording);
// A reference to the current recording, or null.
pm_agent_recording *pm_agent_recording_acquire(void);
// Takes over a reference, and returns the one to the recording that was current.
pm_agent_recording *pm_agent_recording_make_current(pm_agent_recording *recording);

// Whether the JVM has ever run without the agent, so that some of its code may lack hints.
bool pm_agent_recording_has_missed_compilations(void);

// The two load events.
void pm_agent_recording_add_method(pm_agent_recording *recording, pm_code_report code,
                                   const void *bytes, const void *compile_info);
void pm_agent_recording_add_stub(pm_agent_recording *recording, pm_code_report code,
                                 const void *bytes);
// What a load event on the calling thread means.
pm_seen pm_agent_recording_seen(const pm_agent_recording *recording);

// Only one thread at a time may call the rest.

// Records the threads, classes and code that exist, and writes both files. `earlier` may be null.
void pm_agent_recording_replay(pm_agent_recording *recording, JNIEnv *jni,
                               const pm_agent_recording *earlier);
// Records the code whose events are still waiting in the JVM's queue.
void pm_agent_recording_replay_code(pm_agent_recording *recording);
// Writes what is waiting. To be called several times a second.
void pm_agent_recording_update(pm_agent_recording *recording, JNIEnv *jni);
// Finishes the files. Events that are still running have no effect.
void pm_agent_recording_close(pm_agent_recording *recording, JNIEnv *jni, pm_stop_cause cause);
