#include "keeper.h"

#include "events/sessions.h"
#include "latch.h"
#include "recording.h"

#include <stdlib.h>

#define PERIOD (100 * PM_MILLISECOND)
#define STOP_TIMEOUT (20 * PM_SECOND)
// A replay is costly, so renewals that follow one another are spaced further and further apart.
#define SHORTEST_RETRY PM_SECOND
#define LONGEST_RETRY (600 * PM_SECOND)

enum { LOCAL_REFERENCES = 16 };

struct pm_keeper {
    JavaVM *vm;
    pm_options options; // without its strings
    bool replay;
    pm_latch stop, stopped;
    atomic_int users; // the thread and whoever stops it: the last one frees the keeper

    uint64_t limit;      // for the journal, and for the memory that its methods take
    uint64_t retry;      // the present pause before a lost journal is renewed
    uint64_t next_retry; // its end
};

static void release(pm_keeper *keeper) {
    if (--keeper->users == 0) {
        free(keeper);
    }
}

static uint64_t weight_of(pm_agent_recording *recording, pm_journal_status status) {
    uint64_t memory = pm_methods_memory(recording->methods);
    return status.size > memory ? status.size : memory;
}

// What exists must fit, with as much room again for what is to come.
static void set_limit(pm_keeper *keeper, pm_agent_recording *recording) {
    uint64_t needed = 2 * weight_of(recording, pm_journal_check(recording->journal));
    keeper->limit = needed > keeper->options.journal_limit ? needed : keeper->options.journal_limit;
}

static void put_off_retry(pm_keeper *keeper) {
    uint64_t now = pm_now();
    bool recent = now < keeper->next_retry + keeper->retry;
    keeper->retry = recent ? keeper->retry * 2 : SHORTEST_RETRY;
    keeper->retry = keeper->retry < LONGEST_RETRY ? keeper->retry : LONGEST_RETRY;
    keeper->next_retry = now + keeper->retry;
}

static bool needs_renewal(pm_keeper *keeper, pm_agent_recording *recording) {
    pm_journal_status status = pm_journal_check(recording->journal);
    if (!status.broken && !status.displaced) {
        return weight_of(recording, status) > keeper->limit;
    }
    if (pm_now() < keeper->next_retry) {
        return false;
    }
    put_off_retry(keeper);
    return true;
}

// The new recording takes the events before the old one ends, so that no moment is uncovered.
// Past the limit it is used even without a file, because nothing else gives memory back.
static void renew(pm_keeper *keeper, JNIEnv *jni, pm_agent_recording *old) {
    pm_agent_recording *fresh =
        pm_agent_recording_new(old->jvmti, keeper->vm, PM_START_RENEWAL, &keeper->options);
    if (fresh == NULL) {
        return;
    }
    if (pm_journal_check(fresh->journal).broken &&
        weight_of(old, pm_journal_check(old->journal)) <= keeper->limit) {
        pm_agent_recording_release(fresh);
        return;
    }
    fresh->references++;
    pm_agent_recording_release(pm_agent_recording_make_current(fresh));
    pm_agent_recording_close(old, jni, PM_STOP_SUPERSEDED);
    pm_agent_recording_replay(fresh, jni, old);
    set_limit(keeper, fresh);
    pm_agent_recording_release(fresh);
}

// Sleeps for a period, but replaces the map as soon as it names an address wrongly, and may be.
// False when the keeper is to stop.
static bool guard_map(pm_keeper *keeper, pm_agent_recording *recording) {
    uint64_t end = pm_now() + PERIOD;
    for (uint64_t now = pm_now(); now < end && keeper->stop == 0; now = pm_now()) {
        uint64_t allowed = recording->map.next_replacement;
        if (now < allowed) {
            pm_latch_wait(&keeper->stop, (allowed < end ? allowed : end) - now);
        } else if (pm_codes_await_overlap(recording->codes, end - now) && keeper->stop == 0) {
            pm_map_update(&recording->map, recording->codes);
        }
    }
    return keeper->stop == 0;
}

static void JNICALL run(jvmtiEnv *jvmti, JNIEnv *jni, void *data) {
    (void)jvmti;
    pm_keeper *keeper = data;
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        if (keeper->replay) {
            pm_agent_recording_replay(recording, jni, NULL);
        }
        set_limit(keeper, recording);
    }
    pm_agent_recording_release(recording);
    while (keeper->stop == 0 && (recording = pm_agent_recording_acquire()) != NULL) {
        if (guard_map(keeper, recording)) {
            pm_agent_recording_update(recording, jni);
            pm_sessions_follow_probes(jni);
        }
        if (keeper->stop == 0 && needs_renewal(keeper, recording)) {
            renew(keeper, jni, recording);
        }
        pm_agent_recording_release(recording);
    }
    pm_latch_raise(&keeper->stopped);
    release(keeper);
}

// A named java.lang.Thread in the system's group, or null with an exception pending.
static jthread new_thread(jvmtiEnv *jvmti, JNIEnv *jni) {
    jint count = 0;
    jthreadGroup *groups = NULL;
    if ((*jvmti)->GetTopThreadGroups(jvmti, &count, &groups) != JVMTI_ERROR_NONE) {
        return NULL;
    }
    jthreadGroup group = count > 0 ? groups[0] : NULL;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)groups);
    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    jmethodID constructor =
        type != NULL ? (*jni)->GetMethodID(jni, type, "<init>",
                                           "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")
                     : NULL;
    jstring name = constructor != NULL ? (*jni)->NewStringUTF(jni, "perfmap-agent") : NULL;
    return name != NULL ? (*jni)->NewObject(jni, type, constructor, group, name) : NULL;
}

static bool start_thread(jvmtiEnv *jvmti, JNIEnv *jni, pm_keeper *keeper) {
    bool started = false;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        jthread thread = new_thread(jvmti, jni);
        started = thread != NULL &&
                  (*jvmti)->RunAgentThread(jvmti, thread, run, keeper,
                                           JVMTI_THREAD_NORM_PRIORITY) == JVMTI_ERROR_NONE;
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    return started;
}

pm_keeper *pm_keeper_start(jvmtiEnv *jvmti, JNIEnv *jni, const pm_options *options, bool replay) {
    pm_keeper *keeper = malloc(sizeof *keeper);
    if (keeper == NULL) {
        return NULL;
    }
    *keeper = (pm_keeper){.options = *options, .replay = replay, .users = 2};
    if ((*jni)->GetJavaVM(jni, &keeper->vm) != JNI_OK || !start_thread(jvmti, jni, keeper)) {
        free(keeper);
        return NULL;
    }
    return keeper;
}

bool pm_keeper_stop(pm_keeper *keeper) {
    if (keeper == NULL) {
        return true;
    }
    pm_latch_raise(&keeper->stop);
    pm_agent_recording *recording = pm_agent_recording_acquire();
    if (recording != NULL) {
        pm_codes_end_wait(recording->codes);
    }
    pm_agent_recording_release(recording);
    bool stopped = pm_latch_wait(&keeper->stopped, STOP_TIMEOUT);
    release(keeper);
    return stopped;
}
